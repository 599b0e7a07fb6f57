#include "read/common/cupti.h"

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

uint32_t add_cupti_config(struct profile *profile, const struct db_value *values)
{
    enum { GRID = 0, BLOCK = 3, REGISTERS = 6, STATIC, DYNAMIC };
    struct launch_config config = {.registers = db_integer(values[REGISTERS]),
                                   .static_shared_bytes = db_integer(values[STATIC]),
                                   .dynamic_shared_bytes = db_integer(values[DYNAMIC])};
    add_up_shared_memory(&config);
    for (int i = 0; i < 3; i++) {
        config.grid[i] = db_integer(values[GRID + i]);
        config.block[i] = db_integer(values[BLOCK + i]);
    }
    return pool_add_value(&profile->configs, &config);
}
