#include "read/cupti.h"

enum copy_direction cupti_copy_direction(int64_t kind)
{
    /* An array is device memory; 11 to 13 are unified memory. */
    static const enum copy_direction directions[] = {
        COPY_OTHER, COPY_HTOD, COPY_DTOH, COPY_HTOD, COPY_DTOH, COPY_DTOD, COPY_DTOD,
        COPY_DTOD,  COPY_DTOD, COPY_HTOH, COPY_PEER, COPY_HTOD, COPY_DTOH, COPY_DTOD,
    };
    return directions[(uint64_t)kind < COUNT_OF(directions) ? kind : 0];
}

gtl_error *open_for_request(const struct read_request *request, struct database **database)
{
    TRY(database_open(request->path, database));
    database_configure(*database, (struct scan_options){.threads = request->threads,
                                                        .advance = request->advance,
                                                        .context = request->context});
    return NULL;
}

void note_database_damage(struct notes *notes, const struct database *database)
{
    const struct database_damage *damage = database_damage(database);
    notes_count(notes, NOTE_CUT, damage->is_cut);
    if (damage->first_page)
        notes_add(notes, NOTE_DAMAGED_PAGE, damage->pages, "page %u, of %s", damage->first_page,
                  damage->first_table);
    else
        notes_add(notes, NOTE_DAMAGED_PAGE, damage->pages, "in %s", damage->first_table);
}
