/* usage: dump_table DATABASE walk|library THREADS TABLE COLUMN... */
#include <inttypes.h>

#include "base/number.h"
#include "read/common/sqlite/database.h"

static gtl_error *print_row(void *context, const struct db_value *row)
{
    for (int i = 0; i < *(int *)context; i++) {
        if (db_integer(row[i]) != UNKNOWN || row[i].type == DB_INTEGER)
            printf("%" PRId64, db_integer(row[i]));
        else if (row[i].type == DB_REAL)
            printf("%.17g", row[i].real);
        else
            putchar(row[i].type == DB_TEXT ? 'x' : '-');
        for (size_t k = 0; k < db_text(row[i]).length; k++)
            printf("%02x", (unsigned char)row[i].text[k]);
        putchar(i + 1 < *(int *)context ? ' ' : '\n');
    }
    return NULL;
}

int main(int count, char **arguments)
{
    int columns = count - 5;
    if (columns < 1)
        return 2;
    struct database *database;
    gtl_error *error = database_open(arguments[1], &database);
    if (!error) {
        database_configure(database, (struct scan_options){
                                         .library_only = same_string(arguments[2], "library"),
                                         .threads = (size_t)parse_integer(slice_of(arguments[3]))});
        error =
            database_scan(database, &(struct scan){arguments[4], (const char *const *)arguments + 5,
                                                   print_row, &columns, false});
    }
    if (error)
        printf("error %s\n", gtl_error_message(error));
    else if (database_damage(database)->pages)
        puts("damaged");
    database_close(database);
    gtl_error_destroy(error);
    return 0;
}
