/*
 * This program compares the tuned searches and sorts with plain ones, and checks the integer map,
 * time zones and the limits of control groups. It prints each check that fails.
 */
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>

#include "base/intmap.h"
#include "base/quota.h"
#include "base/sort.h"
#include "base/utf8.h"
#include "base/zone.h"
#include "read/common/json/simd.h"
#include "read/common/text/sheet.h"

static int failures;

#define CHECK(condition) \
    ((condition) ? (void)0 : (void)(failures++, printf("line %d: %s\n", __LINE__, #condition)))

static uint64_t random_below(uint64_t limit)
{
    static uint64_t state = 88172645463325252U;
    state ^= state << 13;
    state ^= state >> 7;
    state ^= state << 17;
    return state % limit;
}

static void check_byte_searches(void)
{
    for (int round = 0; round < 50000; round++) {
        char text[160] = {0};
        char other[160];
        for (size_t i = 0; i < 64; i++)
            text[i] = (char)(random_below(24) ? '0' + random_below(10) : random_below(256));
        memcpy(other, text, sizeof other);
        ((unsigned char *)other)[random_below(80)] ^= (unsigned char)(1 << random_below(8));
        size_t length = 1 + random_below(52);
        CHECK(find_string_stop(text) == portable_find_string_stop(text));
        CHECK(skip_digits(text) == portable_skip_digits(text));
        CHECK(starts_with_literal(text, other, length) ==
              portable_starts_with_literal(text, other, length));
        const char *plain = text;
        while (plain < text + length && (unsigned char)*plain >= ' ' &&
               (unsigned char)*plain <= '~')
            plain++;
        CHECK(skip_printable_ascii(text, text + length) == plain);
    }
}

static void check_text_searches(void)
{
    for (int round = 0; round < 50000; round++) {
        char text[100];
        char needle[6];
        for (size_t i = 0; i < sizeof text + sizeof needle; i++)
            *(i < sizeof text ? &text[i] : &needle[i - sizeof text]) = "  -!\xa0"[random_below(5)];
        size_t length = random_below(sizeof text);
        struct slice slice = {text + sizeof text - length, length};
        struct slice part = {needle, 1 + random_below(sizeof needle)};
        CHECK(slice_find_slice(slice, part) == memmem(slice.start, length, needle, part.length));
        text[random_below(sizeof text)] = '|';
        CHECK(slice_find_byte(slice, '|') == memchr(slice.start, '|', length));
        memset(text + random_below(70), ' ', random_below(30));
        CHECK(slices_equal(without_padding(slice), slice_trim(slice)));
    }
}

struct keyed {
    int64_t key;
    int64_t place;
};

static bool key_before(const void *a, const void *b, const void *context)
{
    (void)context;
    return ((const struct keyed *)a)->key < ((const struct keyed *)b)->key;
}

static int compare_fully(const void *a, const void *b)
{
    const struct keyed *left = a;
    const struct keyed *right = b;
    return left->key != right->key ? compare_i64(left->key, right->key)
                                   : compare_i64(left->place, right->place);
}

static void check_sorts(void)
{
    static struct keyed ours[700];
    static struct keyed theirs[700];
    static int64_t values[700];
    for (size_t count = 0; count < COUNT_OF(ours); count++) {
        uint64_t spread = (uint64_t)1 << (1 + random_below(61));
        /* Events mostly come in long runs, so two inputs in three have some. */
        uint64_t run = count % 3 ? 1 + random_below(count + 1) : 1;
        for (size_t i = 0; i < count; i++) {
            values[i] = (int64_t)(i % run ? (uint64_t)values[i - 1] + random_below(3)
                                          : random_below(spread));
            ours[i] = theirs[i] = (struct keyed){values[i], (int64_t)i};
        }
        qsort(theirs, count, sizeof *theirs, compare_fully);
        CHECK(sort_items(ours, count, sizeof *ours, key_before, NULL));
        CHECK(sort_durations(values, count));
        for (size_t i = 0; i < count; i++)
            CHECK(ours[i].place == theirs[i].place && values[i] == theirs[i].key);
    }
}

static void check_intmap(void)
{
    struct intmap map = {0};
    for (uint32_t i = 0; i < 200000; i++)
        CHECK(intmap_set(&map, (int64_t)i << i % 3 * 20, i));
    for (uint32_t i = 1; i < 200000; i++)
        CHECK(intmap_get(&map, (int64_t)i << i % 3 * 20) == i &&
              intmap_get(&map, -(int64_t)i) == NO_INDEX);
    intmap_free(&map);
}

/* Against the C library. The years after 2037 come from the rule at the end of a zone's file. */
static void check_zones(void)
{
    static const char *const names[] = {
        "Asia/Tokyo",   "Europe/Paris",     "Europe/Dublin",       "America/New_York",
        "America/Nuuk", "America/Santiago", "Australia/Lord_Howe", "Pacific/Chatham",
        "Asia/Kolkata", "Africa/Cairo"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct zone zone = {0};
        const char *before = getenv("TZ");
        CHECK(!zone_load(&zone, names[i]) && getenv("TZ") == before);
        setenv("TZ", names[i], true);
        tzset();
        int wrong = 0;
        for (time_t utc = 1600000000; utc < 2300000000; utc += 6 * 3600 - 60) {
            struct tm local;
            localtime_r(&utc, &local);
            wrong += zone_offset_of_local(&zone, utc + local.tm_gmtoff, utc) != local.tm_gmtoff;
        }
        CHECK(!wrong);
        zone_free(&zone);
    }
}

static void write_text(const char *path, const char *text)
{
    FILE *file = fopen(path, "w");
    CHECK(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static void check_control_groups(void)
{
    CHECK(mkdir("job", 0700) == 0 && mkdir("job/step", 0700) == 0);
    write_text("membership", "2:memory:/slurm/job\n1:name=other:/\n0::/job/step\n");
    write_text("cpu.max", "800000 100000\n");
    write_text("job/cpu.max", "250000 100000\n");
    write_text("job/step/cpu.max", "max 100000\n");
    write_text("job/step/memory.max", "4096\n");
    CHECK(cgroup_limit("membership", "", ".", "cpu.max") == 3);
    CHECK(cgroup_limit("membership", "", ".", "memory.max") == 4096);
    CHECK(cgroup_limit("membership", "", ".", "pids.max") == INT64_MAX);

    CHECK(mkdir("memory", 0700) == 0 && mkdir("memory/slurm", 0700) == 0);
    write_text("memory/memory.limit_in_bytes", "9223372036854771712\n");
    write_text("memory/slurm/memory.limit_in_bytes", "8192\n");
    CHECK(cgroup_limit("membership", "memory", ".", "memory.limit_in_bytes") == 8192);
}

int main(void)
{
    check_byte_searches();
    check_text_searches();
    check_sorts();
    check_intmap();
    check_zones();
    check_control_groups();
    return failures != 0;
}
