/* Which formats each analysis can be written in, and what they are called. */
#include "base/files.h"
#include "run/run.h"

struct named_format {
    const char *name; /* also an extension */
    enum gtl_format format;
};

struct format_set {
    const char *names; /* for people */
    const char *extensions;
    struct named_format formats[7]; /* the default first; ends in one without a name */
};

static const struct format_set *formats_of(const gtl_analysis *analysis)
{
    static const struct format_set tables = {"text, csv, json or md",
                                             ".txt, .csv, .json or .md",
                                             {{"text", GTL_FORMAT_TEXT},
                                              {"txt", GTL_FORMAT_TEXT},
                                              {"csv", GTL_FORMAT_CSV},
                                              {"json", GTL_FORMAT_JSON},
                                              {"md", GTL_FORMAT_MARKDOWN},
                                              {"markdown", GTL_FORMAT_MARKDOWN}}};
    static const struct format_set exports = {"json, json.gz or sqlite",
                                              ".json, .json.gz or .sqlite",
                                              {{"json", GTL_FORMAT_TRACE},
                                               {"json.gz", GTL_FORMAT_TRACE_GZIP},
                                               {"gz", GTL_FORMAT_TRACE_GZIP},
                                               {"sqlite", GTL_FORMAT_SQLITE},
                                               {"sqlite3", GTL_FORMAT_SQLITE},
                                               {"db", GTL_FORMAT_SQLITE}}};
    static const struct format_set pages = {
        "html", ".html", {{"html", GTL_FORMAT_HTML}, {"htm", GTL_FORMAT_HTML}}};
    if (analysis == &export_analysis.about)
        return &exports;
    return gtl_analysis_makes_document(analysis) ? &pages : &tables;
}

static bool find_format(const gtl_analysis *analysis, const char *name, enum gtl_format *format)
{
    for (const struct named_format *known = formats_of(analysis)->formats; known->name; known++) {
        if (!name || slice_is_any_case(slice_of(name), known->name)) {
            *format = known->format;
            return true;
        }
    }
    return false;
}

gtl_error *gtl_format_named(const gtl_analysis *analysis, const char *name, enum gtl_format *format)
{
    if (find_format(analysis, name, format))
        return NULL;
    return error_usage("--format takes %s, not '%s'", formats_of(analysis)->names, name);
}

gtl_error *gtl_format_of_path(const gtl_analysis *analysis, const char *path,
                              enum gtl_format *format)
{
    const char *dot = strrchr(base_name(path), '.');
    if (find_format(analysis, dot ? dot + 1 : NULL, format))
        return NULL;
    return error_usage("'%s' is not %s; choose with --format", path,
                       formats_of(analysis)->extensions);
}

gtl_error *check_format(const gtl_analysis *analysis, enum gtl_format format)
{
    for (const struct named_format *known = formats_of(analysis)->formats; known->name; known++)
        if (known->format == format)
            return NULL;
    return error_usage("%s is written as %s", analysis->name, formats_of(analysis)->names);
}
