/* This file says which output formats each analysis has, and finds them by name or extension. */
#include "base/files.h"
#include "run/run.h"

static const struct output_formats *formats_of(const gtl_analysis *about)
{
    static const struct named_format list[] = {{"text", GTL_FORMAT_TEXT},
                                               {"txt", GTL_FORMAT_TEXT},
                                               {"csv", GTL_FORMAT_CSV},
                                               {"json", GTL_FORMAT_JSON},
                                               {"md", GTL_FORMAT_MARKDOWN},
                                               {"markdown", GTL_FORMAT_MARKDOWN},
                                               {0}};
    static const struct output_formats of_tables = {"text, csv, json, md", list, false};
    const struct output_formats *own = ((const struct analysis *)about)->output_formats;
    return own ? own : &of_tables;
}

const char *gtl_analysis_formats(const gtl_analysis *analysis)
{
    return formats_of(analysis)->names;
}

static bool find_format(const gtl_analysis *analysis, const char *name, enum gtl_format *format)
{
    for (const struct named_format *known = formats_of(analysis)->list; known->name; known++) {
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
    return error_usage("--format takes %s, not '%s'",
                       spell_choices(formats_of(analysis)->names, "").text, name);
}

gtl_error *gtl_format_of_path(const gtl_analysis *analysis, const char *path,
                              enum gtl_format *format)
{
    const char *dot = strrchr(base_name(path), '.');
    if (find_format(analysis, dot ? dot + 1 : NULL, format))
        return NULL;
    return error_usage("'%s' is not %s; choose with --format", path,
                       spell_choices(formats_of(analysis)->names, ".").text);
}

gtl_error *check_format(const gtl_analysis *analysis, enum gtl_format format)
{
    for (const struct named_format *known = formats_of(analysis)->list; known->name; known++)
        if (known->format == format)
            return NULL;
    return error_usage("%s is written as %s", analysis->name,
                       spell_choices(formats_of(analysis)->names, "").text);
}
