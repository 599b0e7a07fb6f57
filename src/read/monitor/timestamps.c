/* This file parses timestamps, as nvidia-smi writes them and as spreadsheets rewrite them. */
#include "read/monitor/monitor.h"

#include <time.h>

#include "base/system.h"

enum { MOST_DAYS = 36500 }; /* so that nanoseconds fit in 64 bits */

struct stamp {
    int date[3];
    bool has_date;
    bool has_seconds;
    bool has_fraction;
    int64_t second; /* of the day */
    int64_t nanosecond;
    int64_t offset; /* UNKNOWN unless it is stated */
};

struct cursor {
    const char *at;
    const char *end;
};

static char peek(const struct cursor *cursor)
{
    return (char)(cursor->at < cursor->end ? *cursor->at : '\0');
}

static bool take_any(struct cursor *cursor, char a, char b)
{
    bool found = peek(cursor) == a || peek(cursor) == b;
    cursor->at += found;
    return found;
}

/* -1 without digits. */
static int take_number(struct cursor *cursor, int most_digits)
{
    int value = is_digit(peek(cursor)) ? 0 : -1;
    for (; most_digits && is_digit(peek(cursor)); most_digits--)
        value = 10 * value + (*cursor->at++ - '0');
    return value;
}

/* Returns a month's name as its number, negated. */
static int take_date_part(struct cursor *cursor)
{
    static const char months[] = "janfebmaraprmayjunjulaugsepoctnovdec";
    if (is_digit(peek(cursor)))
        return take_number(cursor, 8);
    const char *word = cursor->at;
    while (is_word_char(peek(cursor)) && !is_digit(peek(cursor)))
        cursor->at++;
    for (size_t month = 0; cursor->at - word >= 3 && month < 12; month++)
        if (to_lower(word[0]) == months[3 * month] && to_lower(word[1]) == months[3 * month + 1] &&
            to_lower(word[2]) == months[3 * month + 2])
            return -(int)month - 1;
    return 0;
}

static void skip_date_marks(struct cursor *cursor)
{
    while (take_any(cursor, '/', '-') || take_any(cursor, '.', ' ') || take_any(cursor, ',', ','))
        continue;
}

/* Puts the year first if the order of the parts is clear, and otherwise keeps them as written. */
static bool take_date(struct cursor *cursor, int date[3])
{
    date[0] = take_date_part(cursor);
    if (date[0] > 19700000) {
        date[2] = date[0] % 100;
        date[1] = date[0] / 100 % 100;
        date[0] /= 10000;
    } else {
        for (int i = 1; i < 3; i++) {
            skip_date_marks(cursor);
            date[i] = take_date_part(cursor);
        }
    }
    if (date[0] <= 31 && date[2] < 100)
        date[2] += 2000;
    if (date[0] <= 31 && (date[0] < 0 || date[1] < 0)) {
        int day = date[0] < 0 ? date[1] : date[0];
        date[1] = date[0] < 0 ? date[0] : date[1];
        date[0] = date[2];
        date[2] = day;
    }
    date[1] = date[1] < 0 ? -date[1] : date[1];
    take_any(cursor, 'T', 'T');
    skip_date_marks(cursor);
    return date[0] > 0 && date[1] > 0 && date[2] > 0;
}

static void take_offset(struct cursor *cursor, struct stamp *stamp)
{
    int sign = peek(cursor) == '-' ? -60 : 60;
    if (take_any(cursor, 'Z', 'z')) {
        stamp->offset = 0;
    } else if (take_any(cursor, '+', '-')) {
        int hours = take_number(cursor, 2);
        take_any(cursor, ':', ':');
        stamp->offset = sign * (60 * hours + (int)max_i64(take_number(cursor, 2), 0));
    }
}

static bool take_time(struct cursor *cursor, struct stamp *stamp)
{
    int hour = take_number(cursor, 2);
    int minute = take_any(cursor, ':', ':') ? take_number(cursor, 2) : -1;
    stamp->has_seconds = take_any(cursor, ':', ':');
    int second = stamp->has_seconds ? take_number(cursor, 2) : 0;
    stamp->has_fraction = stamp->has_seconds && take_any(cursor, '.', ',');
    for (int64_t scale = NS_PER_S / 10; stamp->has_fraction && is_digit(peek(cursor)); scale /= 10)
        stamp->nanosecond += scale * (*cursor->at++ - '0');
    take_any(cursor, ' ', ' ');
    bool is_afternoon = to_lower(peek(cursor)) == 'p';
    if ((take_any(cursor, 'A', 'a') || take_any(cursor, 'P', 'p')) && take_any(cursor, 'M', 'm'))
        hour = hour % 12 + (is_afternoon ? 12 : 0);
    take_offset(cursor, stamp);
    stamp->second = (60 * hour + minute) * 60 + second;
    return cursor->at == cursor->end && hour >= 0 && hour < 24 && minute >= 0 && minute < 60 &&
           second >= 0 && second <= 60;
}

/* Parses the date before a time, with a fast path for the same text as in the previous row. */
static bool recall_date(struct log_clock *clock, struct cursor *cursor, int date[3])
{
    const char *start = cursor->at;
    size_t known = clock->spelling_length;
    if (known && (size_t)(cursor->end - start) > known && is_digit(start[known]) &&
        !memcmp(start, clock->spelling, known)) {
        memcpy(date, clock->spelled_date, sizeof clock->spelled_date);
        cursor->at += known;
        return true;
    }
    if (!take_date(cursor, date))
        return false;
    size_t length = (size_t)(cursor->at - start);
    clock->spelling_length =
        length <= sizeof clock->spelling && !is_digit(cursor->at[-1]) ? length : 0;
    memcpy(clock->spelling, start, clock->spelling_length);
    memcpy(clock->spelled_date, date, sizeof clock->spelled_date);
    return true;
}

static bool parse_stamp(struct log_clock *clock, struct slice date, struct slice time,
                        struct stamp *stamp)
{
    struct cursor cursor = {time.start, slice_end(time)};
    *stamp = (struct stamp){.offset = UNKNOWN, .has_date = date.length};
    if (date.length && !take_date(&(struct cursor){date.start, slice_end(date)}, stamp->date))
        return false;
    if (!date.length && !memchr(time.start, ':', min_size(time.length, 3))) {
        stamp->has_date = true;
        if (!recall_date(clock, &cursor, stamp->date))
            return false;
    }
    return take_time(&cursor, stamp);
}

/* Days since 1970; UNKNOWN if there is no such date. */
static int64_t day_of(const int date[3], enum date_order order)
{
    bool is_plain = date[0] > 31;
    int year = date[is_plain ? 0 : 2];
    int month = date[is_plain || order == DAY_FIRST];
    struct tm civil = {.tm_year = year - 1900,
                       .tm_mon = month - 1,
                       .tm_mday = date[is_plain ? 2 : order != DAY_FIRST]};
    int64_t seconds = timegm(&civil);
    bool exists = civil.tm_mon == month - 1 && civil.tm_year == year - 1900;
    return exists && year >= 2002 && year < 2100 ? seconds / SECONDS_PER_DAY : UNKNOWN;
}

static int64_t days_between(const int first[3], const int date[3], enum date_order order)
{
    return day_of(first, order) == UNKNOWN || day_of(date, order) == UNKNOWN
               ? UNKNOWN
               : day_of(date, order) - day_of(first, order);
}

/* Settles the order of day and month by taking the reading that moves the date forward least. */
static bool change_date(struct log_clock *clock, const int date[3])
{
    int64_t by_month = days_between(clock->first_date, date, MONTH_FIRST);
    int64_t by_day = days_between(clock->first_date, date, DAY_FIRST);
    if (!clock->order && by_month != by_day)
        clock->order = (uint64_t)by_month < (uint64_t)by_day ? MONTH_FIRST : DAY_FIRST;
    int64_t day = clock->order == DAY_FIRST ? by_day : by_month;
    if (day == UNKNOWN)
        return false;
    clock->day = day;
    memcpy(clock->date, date, sizeof clock->date);
    return true;
}

/* Seconds from 1970 to the first date; UNKNOWN without dates, or while their order is unclear. */
static int64_t first_midnight(const struct log_clock *clock)
{
    if (!clock->has_dates)
        return UNKNOWN;
    bool is_settled = clock->order || day_of(clock->first_date, MONTH_FIRST) ==
                                          day_of(clock->first_date, DAY_FIRST);
    int64_t day = is_settled ? day_of(clock->first_date, clock->order) : UNKNOWN;
    return day == UNKNOWN ? UNKNOWN : day * SECONDS_PER_DAY;
}

enum { SECONDS_PER_HOUR = 3600 };

/* Whether `seconds` could be the step from one poll to the next. */
static bool is_poll_step(const struct log_clock *clock, int64_t seconds)
{
    return seconds >= 0 && seconds <= clock->poll_seconds + clock->poll_seconds / 2 + 5;
}

/* Clocks change in spring and autumn, in a night from Friday to Sunday. */
static bool is_day_of_change(int64_t midnight, int64_t second)
{
    struct tm civil;
    time_t time = (time_t)(midnight + second);
    return midnight == UNKNOWN ||
           (gmtime_r(&time, &civil) && (civil.tm_wday == 0 || civil.tm_wday >= 5) &&
            ((civil.tm_mon >= 2 && civil.tm_mon <= 3) ||
             (civil.tm_mon >= 8 && civil.tm_mon <= 10)));
}

/* The hour, in seconds, by which the timestamps show that daylight saving began or ended; or 0. */
static int64_t shown_change(const struct log_clock *clock, int64_t midnight, int64_t second)
{
    enum { LATEST_HOUR = 4 };
    int64_t step = second - clock->previous_second;
    int64_t change = step < 0 ? -SECONDS_PER_HOUR : SECONDS_PER_HOUR;
    int64_t hour = (second - change) / SECONDS_PER_HOUR;
    return !is_poll_step(clock, step) && is_poll_step(clock, step - change) &&
                   hour > clock->previous_second / SECONDS_PER_HOUR && hour % 24 <= LATEST_HOUR &&
                   is_day_of_change(midnight, second)
               ? change
               : 0;
}

/* Lets the offset change where the timestamps show that the clocks did, and nowhere else. */
static void follow_clocks(struct log_clock *clock, int64_t midnight, int64_t second,
                          int64_t zone_change)
{
    int64_t step = second - clock->previous_second;
    if (zone_change && is_poll_step(clock, step) && step < SECONDS_PER_HOUR / 2) {
        /* A log that began in the hour that comes twice may have begun in its second pass. */
        if (zone_change < 0 && clock->previous_second - clock->first_second < -zone_change) {
            clock->first_offset += zone_change;
            return;
        }
        clock->correction -= zone_change;
        clock->zone_mismatch = "it runs on where the time zone changes its clocks";
    } else if (!zone_change && !clock->zone->periods.count) {
        int64_t change = shown_change(clock, midnight, second);
        clock->correction += change;
        if (change)
            clock->zone_mismatch =
                change < 0 ? "its clocks went back an hour" : "its clocks went forward an hour";
    }
}

static void find_offset(struct log_clock *clock, int64_t stated, int64_t second)
{
    int64_t midnight = first_midnight(clock);
    bool was_settled = clock->has_stamps && clock->quarter_hour != UNKNOWN;
    int64_t earlier_offset = clock->offset;
    clock->quarter_hour = midnight == UNKNOWN ? UNKNOWN : second / 900;
    if (midnight != UNKNOWN) {
        int64_t previous = was_settled ? midnight + clock->previous_second - clock->offset : 0;
        clock->offset = stated != UNKNOWN
                            ? stated
                            : zone_offset_of_local(clock->zone, midnight + second, previous);
    }
    if (!was_settled)
        clock->first_offset = earlier_offset = clock->offset;
    if (clock->has_stamps && stated == UNKNOWN)
        follow_clocks(clock, midnight, second, clock->offset - earlier_offset);
}

/* Without dates, a step back of half a day is midnight, and a row may come just too late for it. */
static void count_days(struct log_clock *clock, int64_t second_of_day)
{
    enum { LATE_ROW_SECONDS = 60 };
    int64_t step = clock->day * SECONDS_PER_DAY + second_of_day - clock->previous_second;
    if (step < -SECONDS_PER_DAY / 2 && clock->day < MOST_DAYS)
        clock->day++;
    else if (step > SECONDS_PER_DAY - LATE_ROW_SECONDS && clock->day)
        clock->day--;
}

/* The clock already has the date. */
static ALWAYS_INLINE int64_t place_stamp(struct log_clock *clock, const struct stamp *stamp)
{
    if (!stamp->has_date)
        count_days(clock, stamp->second);
    int64_t second = clock->day * SECONDS_PER_DAY + stamp->second;
    /* Zones change their offsets only on quarter hours. */
    if (stamp->offset != UNKNOWN || !clock->has_stamps || second / 900 != clock->quarter_hour)
        find_offset(clock, stamp->offset, second);
    if (clock->has_stamps && second > clock->previous_second)
        clock->poll_seconds = second - clock->previous_second;
    clock->previous_second = second;
    clock->previous_fraction = stamp->nanosecond;
    clock->has_stamps = true;
    clock->has_seconds |= stamp->has_seconds;
    clock->has_fractions |= stamp->has_fraction;
    clock->previous =
        (second - clock->offset - clock->correction + clock->first_offset) * NS_PER_S +
        stamp->nanosecond;
    return clock->previous;
}

int64_t log_clock_read(struct log_clock *clock, struct slice date, struct slice time_of_day)
{
    struct stamp stamp;
    if (!parse_stamp(clock, date, time_of_day, &stamp) ||
        (clock->has_stamps && stamp.has_date != clock->has_dates))
        return UNKNOWN;
    if (!clock->has_stamps) {
        clock->has_dates = stamp.has_date;
        clock->has_offsets = stamp.offset != UNKNOWN;
        clock->first_second = stamp.second;
        memcpy(clock->first_date, stamp.date, sizeof stamp.date);
    }
    if (stamp.has_date && memcmp(clock->date, stamp.date, sizeof stamp.date) != 0 &&
        !change_date(clock, stamp.date))
        return UNKNOWN;
    return place_stamp(clock, &stamp);
}

int64_t log_clock_follow(struct log_clock *clock, int64_t nanosecond_of_day)
{
    /* Rows mostly have the second of the row before. */
    int64_t fraction =
        nanosecond_of_day - (clock->previous_second - clock->day * SECONDS_PER_DAY) * NS_PER_S;
    if (fraction >= 0 && fraction < NS_PER_S) {
        clock->previous += fraction - clock->previous_fraction;
        clock->previous_fraction = fraction;
        return clock->previous;
    }
    return place_stamp(clock, &(struct stamp){.has_date = clock->has_dates,
                                              .second = nanosecond_of_day / NS_PER_S,
                                              .nanosecond = nanosecond_of_day % NS_PER_S,
                                              .offset = UNKNOWN});
}

int64_t log_clock_origin(const struct log_clock *clock)
{
    int64_t midnight = first_midnight(clock);
    return midnight == UNKNOWN || clock->zone_mismatch
               ? 0
               : (midnight - clock->first_offset) * NS_PER_S;
}
