#include "record/sampler/process_tree.h"

#include <dirent.h>
#include <stdlib.h>
#include <unistd.h>

#include "record/file.h"

/* These are nanoseconds of CPU time in each tick. */
#define NEWS_SHARE 50000
#define SEARCH_SHARE 10000
#define USS_SHARE 30000

bool tree_holds(const struct process_tree *tree, int64_t pid)
{
    for (size_t i = 0; i < tree->members.count; i++)
        if (tree->members.items[i].pid == pid)
            return true;
    return false;
}

static int64_t cpu_time(int64_t pid, const struct process_status *status)
{
    int64_t tick = NS_PER_S / sysconf(_SC_CLK_TCK);
    clockid_t clock;
    int64_t own = clock_getcpuclockid((pid_t)pid, &clock) == 0 ? read_clock(clock) : UNKNOWN;
    return (own == UNKNOWN ? status->own_ticks * tick : own) + status->children_ticks * tick;
}

static bool add_member(struct process_tree *tree, int64_t pid, int64_t start)
{
    struct process_status status;
    return !tree_holds(tree, pid) && read_process_status(pid, &status) &&
           (start == UNKNOWN || start == status.start) &&
           vec_push(&tree->members,
                    (struct tree_member){pid, status.start, status.parent, 0, UNKNOWN, 0});
}

void tree_add_root(struct process_tree *tree, int64_t pid, int64_t start)
{
    if (!add_member(tree, pid, start))
        return;
    tree->search_budget.debt = 0;
    /* The CPU time that it used before it joined would otherwise show as a spike now. */
    struct process_status status;
    if (tree->members.count > 1 && read_process_status(pid, &status))
        tree->departed_cpu_ns -= cpu_time(pid, &status);
}

static bool adopt(struct process_tree *tree, int64_t pid)
{
    struct process_status status;
    /* Most pids are threads or unused, which the clock shows far faster than /proc does. */
    return clock_getcpuclockid((pid_t)pid, &(clockid_t){0}) == 0 &&
           read_process_status(pid, &status) && !status.is_thread &&
           tree_holds(tree, status.parent) && add_member(tree, pid, status.start);
}

static void search_all(struct process_tree *tree)
{
    DIR *listing = opendir("/proc");
    if (!listing)
        return;
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (is_digit(entry->d_name[0]))
            adopt(tree, strtoll(entry->d_name, NULL, 10));
    closedir(listing);
}

/* Pids are given out in order. The last few are tried twice: a fork may have been under way. */
static void search_new(struct process_tree *tree)
{
    enum { OVERLAP = 4, MOST_TRIED = 4096 };
    char load[128];
    read_small_file("/proc/loadavg", load, sizeof load);
    int64_t last = strrchr(load, ' ') ? strtoll(strrchr(load, ' '), NULL, 10) : 0;
    bool has_news = last != tree->last_pid;
    if (has_news && (last < tree->last_pid || last - tree->last_pid > MOST_TRIED))
        search_all(tree);
    else if (has_news || tree->had_news)
        for (int64_t pid = max_i64(tree->last_pid - OVERLAP, 0) + 1; pid <= last; pid++)
            adopt(tree, pid);
    tree->last_pid = last;
    tree->had_news = has_news;
}

struct resident {
    int64_t bytes;
    int64_t anonymous_bytes;
};

static struct resident read_resident(int64_t pid)
{
    char text[128];
    char path[48];
    snprintf(path, sizeof path, "/proc/%lld/statm", (long long)pid);
    read_small_file(path, text, sizeof text);
    char *next = text + strcspn(text, " ");
    int64_t pages = strtoll(next, &next, 10);
    int64_t shared = strtoll(next, &next, 10);
    return (struct resident){pages * sysconf(_SC_PAGESIZE),
                             (pages - shared) * sysconf(_SC_PAGESIZE)};
}

/* The kernel walks all of the process's pages for this, some milliseconds for each gigabyte. */
static void measure_uss(struct tree_member *member)
{
    char text[2048];
    char path[48];
    snprintf(path, sizeof path, "/proc/%lld/smaps_rollup", (long long)member->pid);
    int64_t anonymous = read_resident(member->pid).anonymous_bytes;
    read_small_file(path, text, sizeof text);
    int64_t clean = number_after(text, "Private_Clean:");
    int64_t dirty = number_after(text, "Private_Dirty:");
    if (clean == UNKNOWN || dirty == UNKNOWN)
        return;
    member->uss_bytes = (clean + dirty) * 1024;
    member->anonymous_at = anonymous;
}

void tree_refresh(struct process_tree *tree, bool is_forced)
{
    if (budget_begin(&tree->news_budget, NEWS_SHARE, is_forced)) {
        search_new(tree);
        budget_end(&tree->news_budget, NEWS_SHARE);
    }
    /* A full search finds a root's older children, and works if a sandbox hides the newest pid. */
    if (tree->members.count && budget_begin(&tree->search_budget, SEARCH_SHARE, false)) {
        search_all(tree);
        budget_end(&tree->search_budget, SEARCH_SHARE);
    }
    if (!budget_begin(&tree->uss_budget, USS_SHARE, false))
        return;
    if (tree->members.count)
        measure_uss(&tree->members.items[tree->next_to_measure++ % tree->members.count]);
    budget_end(&tree->uss_budget, USS_SHARE);
}

/*
 * Between measurements, unique memory is taken to change as anonymous memory does. A forked child
 * starts with none, because it shares its parent's.
 */
static int64_t estimate_uss(struct tree_member *member, struct resident resident, bool is_fork)
{
    if (member->uss_bytes == UNKNOWN) {
        member->uss_bytes = is_fork ? 0 : resident.anonymous_bytes;
        member->anonymous_at = resident.anonymous_bytes;
    }
    int64_t estimate = member->uss_bytes + resident.anonymous_bytes - member->anonymous_at;
    return min_i64(max_i64(estimate, 0), resident.bytes);
}

bool sample_tree(struct process_tree *tree, struct host_sample *sample)
{
    int64_t living_cpu = 0;
    sample->rss_bytes = sample->uss_bytes = 0;
    for (size_t i = 0; i < tree->members.count;) {
        struct tree_member *member = &tree->members.items[i];
        struct process_status status;
        errno = 0;
        if (!read_process_status(member->pid, &status) || status.start != member->start) {
            if (lacks_descriptors(errno))
                return false;
            tree->departed_cpu_ns += tree_holds(tree, member->parent) ? 0 : member->cpu_ns;
            *member = tree->members.items[--tree->members.count];
            continue;
        }
        struct resident resident = read_resident(member->pid);
        member->parent = status.parent;
        member->cpu_ns = cpu_time(member->pid, &status);
        living_cpu += member->cpu_ns;
        sample->rss_bytes += resident.bytes;
        sample->uss_bytes += estimate_uss(member, resident, status.has_not_execed);
        i++;
    }
    /* A parent that ignores its children's ends is not credited with their time. */
    tree->departed_cpu_ns += max_i64(tree->cpu_ns - living_cpu - tree->departed_cpu_ns, 0);
    sample->cpu_ns = tree->cpu_ns = living_cpu + tree->departed_cpu_ns;
    if (!sample->rss_bytes)
        sample->rss_bytes = sample->uss_bytes = UNKNOWN;
    return true;
}

void tree_free(struct process_tree *tree)
{
    vec_free(&tree->members);
}
