#include "read/snapshot/pickle.h"

#include <endian.h>
#include <stdlib.h>

#include "base/source.h"

#define BLOCK_SIZE (128 * KIB)
#define LONGEST_STRING MIB
#define DEEPEST_NESTING 64
#define LARGEST_STACK 100000 /* Python fills containers 1,000 items at a time */
#define LONGEST_FIXED_OPCODE 9

/* These have the names that Python's pickletools gives them. */
enum opcode {
    MARK = '(',
    EMPTY_TUPLE = ')',
    STOP = '.',
    BINBYTES = 'B',
    SHORT_BINBYTES = 'C',
    BINFLOAT = 'G',
    BININT = 'J',
    BININT1 = 'K',
    BININT2 = 'M',
    NONE = 'N',
    BINUNICODE = 'X',
    EMPTY_LIST = ']',
    APPEND = 'a',
    APPENDS = 'e',
    BINGET = 'h',
    LONG_BINGET = 'j',
    BINPUT = 'q',
    LONG_BINPUT = 'r',
    SETITEM = 's',
    TUPLE = 't',
    SETITEMS = 'u',
    EMPTY_DICT = '}',
    PROTO = 0x80,
    TUPLE1 = 0x85,
    TUPLE2 = 0x86,
    TUPLE3 = 0x87,
    NEWTRUE = 0x88,
    NEWFALSE = 0x89,
    LONG1 = 0x8a,
    SHORT_BINUNICODE = 0x8c,
    MEMOIZE = 0x94,
    FRAME = 0x95,
};

/* clang-format off */
static const char *const opcodes_with_code[UINT8_MAX + 1] = {
    ['P'] = "PERSID", ['Q'] = "BINPERSID", ['R'] = "REDUCE", ['b'] = "BUILD", ['c'] = "GLOBAL",
    ['i'] = "INST", ['o'] = "OBJ", [0x81] = "NEWOBJ", [0x82] = "EXT1", [0x83] = "EXT2",
    [0x84] = "EXT4", [0x92] = "NEWOBJ_EX", [0x93] = "STACK_GLOBAL"};
static const char *const unused_opcodes[UINT8_MAX + 1] = {
    ['0'] = "POP", ['1'] = "POP_MARK", ['2'] = "DUP", ['F'] = "FLOAT", ['I'] = "INT",
    ['L'] = "LONG", ['S'] = "STRING", ['T'] = "BINSTRING", ['U'] = "SHORT_BINSTRING",
    ['V'] = "UNICODE", ['d'] = "DICT", ['g'] = "GET", ['l'] = "LIST", ['p'] = "PUT",
    [0x8b] = "LONG4", [0x8d] = "BINUNICODE8", [0x8e] = "BINBYTES8", [0x8f] = "EMPTY_SET",
    [0x90] = "ADDITEMS", [0x91] = "FROZENSET", [0x96] = "BYTEARRAY8", [0x97] = "NEXT_BUFFER",
    [0x98] = "READONLY_BUFFER"};
/* clang-format on */

struct decoder {
    const struct read_request *request;
    struct pickle_builder *builder;
    struct source *source;
    struct text buffer; /* padded with zeros, so a fixed operand can be read before it is checked */
    const uint8_t *at;
    const uint8_t *end;
    uint64_t dropped; /* bytes before the buffer */
    uint64_t reported;
    bool is_last_block;
    bool has_stopped;
    VEC(pickle_value) memo;
    size_t mark_count;
    size_t marks[DEEPEST_NESTING];
    size_t depth;
    pickle_value stack[LARGEST_STACK];
};

bool starts_as_pickle(struct slice head)
{
    return head.length > 2 && (uint8_t)head.start[0] == PROTO && head.start[1] >= 2 &&
           head.start[1] <= 5;
}

static unsigned long long place_of(const struct decoder *decoder, const uint8_t *at)
{
    return decoder->dropped + (uint64_t)(at - (const uint8_t *)decoder->buffer.bytes);
}

static gtl_error *refuse_damage(const struct decoder *decoder, const char *cause)
{
    return error_failed("the pickle is damaged before byte %llu: %s",
                        place_of(decoder, decoder->at), cause);
}

static gtl_error *refuse_cut(const struct decoder *decoder)
{
    return error_failed(
        "the snapshot is cut short at byte %llu, and cannot be used without its end",
        place_of(decoder, decoder->end));
}

static gtl_error *refuse_opcode(const struct decoder *decoder, uint8_t opcode)
{
    if (!opcodes_with_code[opcode] && !unused_opcodes[opcode])
        return refuse_damage(decoder, "that is no opcode");
    return error_failed("byte %llu is the pickle opcode %s, which %s; only plain data is read",
                        place_of(decoder, decoder->at - 1),
                        opcodes_with_code[opcode] ? opcodes_with_code[opcode]
                                                  : unused_opcodes[opcode],
                        opcodes_with_code[opcode] ? "can run code" : "snapshots do not use");
}

/* Afterwards the buffer has `size` unread bytes, unless the file ends sooner. */
static gtl_error *refill(struct decoder *decoder, size_t size)
{
    struct text *buffer = &decoder->buffer;
    size_t left = (size_t)(decoder->end - decoder->at);
    if (left >= size || decoder->is_last_block)
        return NULL;
    size = max_size(size, BLOCK_SIZE);
    decoder->dropped += buffer->length - left;
    text_drop(buffer, buffer->length - left);
    TRY(source_read(decoder->source, buffer, size));
    decoder->is_last_block = buffer->length - left < size;
    decoder->at = (const uint8_t *)buffer->bytes;
    decoder->end = decoder->at + buffer->length;
    return request_advance_to(decoder->request, source_position(decoder->source),
                              &decoder->reported);
}

/* Reads an unsigned little-endian number of 1 to 8 bytes. */
static ALWAYS_INLINE uint64_t load(const uint8_t *at, size_t size)
{
    uint64_t bits;
    memcpy(&bits, at, sizeof bits);
    return le64toh(bits) & UINT64_MAX >> (64 - 8 * size);
}

static ALWAYS_INLINE pickle_value make_value(enum pickle_kind kind, int64_t content)
{
    return (pickle_value)((uint64_t)content << 3 | kind);
}

/* The bytes are little-endian two's complement. */
static ALWAYS_INLINE pickle_value make_long(const uint8_t *at, size_t size)
{
    const int64_t limit = (int64_t)1 << 60;
    if (!size)
        return make_value(PICKLE_INTEGER, 0);
    size_t spare = 64 - 8 * min_size(size, 8);
    int64_t number = (int64_t)(load(at, 8) << spare) >> spare;
    return size <= 8 && number >= -limit && number < limit
               ? make_value(PICKLE_INTEGER, number)
               : make_value(PICKLE_WIDE_INTEGER, number & (limit - 1));
}

/* Pushes a value whose length comes first, in `width` bytes. */
static gtl_error *push_counted(struct decoder *decoder, size_t width, enum pickle_kind kind)
{
    size_t size = load(decoder->at, width);
    decoder->at += width;
    if (decoder->at > decoder->end)
        return refuse_cut(decoder);
    if (size > LONGEST_STRING)
        return error_failed("the string at byte %llu is longer than the limit of 1 MiB",
                            place_of(decoder, decoder->at));
    TRY(refill(decoder, size));
    if ((size_t)(decoder->end - decoder->at) < size)
        return refuse_cut(decoder);
    string_id id = 0;
    if (kind == PICKLE_STRING)
        CHECK_ALLOC(id = pool_add(&decoder->builder->strings,
                                  (struct slice){(const char *)decoder->at, size}));
    decoder->stack[decoder->depth++] =
        kind == PICKLE_INTEGER ? make_long(decoder->at, size) : make_value(kind, id);
    decoder->at += size;
    return NULL;
}

/* How many values lie above the latest mark, which is removed; SIZE_MAX without one. */
static size_t pop_mark(struct decoder *decoder)
{
    size_t mark = decoder->mark_count ? decoder->marks[--decoder->mark_count] : SIZE_MAX;
    return mark <= decoder->depth ? decoder->depth - mark : SIZE_MAX;
}

/* Moves the top `count` values into the container below them. */
static gtl_error *fill_container(struct decoder *decoder, enum pickle_kind kind, size_t count)
{
    if (count >= decoder->depth ||
        pickle_kind(decoder->stack[decoder->depth - count - 1]) != kind ||
        (kind == PICKLE_DICT && count % 2))
        return refuse_damage(decoder, "items have no list or dict to go into");
    const pickle_value *items = decoder->stack + (decoder->depth -= count);
    return decoder->builder->fill(decoder->builder, items[-1], items, count);
}

/* Replaces the top `count` values with a new container that holds them. */
static gtl_error *push_container(struct decoder *decoder, enum pickle_kind kind, size_t count)
{
    struct pickle_builder *builder = decoder->builder;
    if (count > decoder->depth)
        return refuse_damage(decoder, "a tuple lacks its items");
    CHECK_ALLOC(++builder->container_count < NO_INDEX);
    pickle_value container = make_value(kind, builder->container_count);
    decoder->depth -= count;
    if (count)
        TRY(builder->fill(builder, container, decoder->stack + decoder->depth, count));
    decoder->stack[decoder->depth++] = container;
    return NULL;
}

/* Python numbers the entries of the memo in order. */
static gtl_error *memoize(struct decoder *decoder, size_t index)
{
    if (!decoder->depth || index > decoder->memo.count)
        return refuse_damage(decoder, "it stores a value out of order");
    CHECK_ALLOC(index < decoder->memo.count || vec_push(&decoder->memo, 0));
    decoder->memo.items[index] = decoder->stack[decoder->depth - 1];
    return NULL;
}

static ALWAYS_INLINE uint64_t take_operand(struct decoder *decoder, size_t size)
{
    decoder->at += size;
    return load(decoder->at - size, size);
}

static gtl_error *push(struct decoder *decoder, enum pickle_kind kind, int64_t content)
{
    decoder->stack[decoder->depth++] = make_value(kind, content);
    return NULL;
}

/* Most of a snapshot is runs of references to keys and frames, so those get a loop of their own. */
static ALWAYS_INLINE void push_references(struct decoder *decoder)
{
    const pickle_value *memo = decoder->memo.items;
    size_t known = decoder->memo.count;
    const uint8_t *at = decoder->at;
    pickle_value *top = decoder->stack + decoder->depth;
    /* The padding ends a run at the end of the buffer. */
    for (const pickle_value *last = decoder->stack + LARGEST_STACK - 1; top < last;) {
        if (*at == BINGET && at[1] < known && at + 2 <= decoder->end) {
            *top++ = memo[at[1]];
            at += 2;
        } else if (*at == LONG_BINGET && load(at + 1, 4) < known && at + 5 <= decoder->end) {
            *top++ = memo[load(at + 1, 4)];
            at += 5;
        } else {
            break;
        }
    }
    decoder->at = at;
    decoder->depth = (size_t)(top - decoder->stack);
}

static gtl_error *push_reference(struct decoder *decoder, size_t index)
{
    if (index >= decoder->memo.count)
        return refuse_damage(decoder, "it refers to a value that was never stored");
    decoder->stack[decoder->depth++] = decoder->memo.items[index];
    return NULL;
}

/* The stack has room for one more value. */
static ALWAYS_INLINE gtl_error *decode_opcode(struct decoder *decoder)
{
    uint8_t opcode = *decoder->at++;
    switch (opcode) {
    case MARK:
        if (decoder->mark_count == DEEPEST_NESTING)
            return error_failed("the pickle nests deeper than the limit of %d levels",
                                DEEPEST_NESTING);
        decoder->marks[decoder->mark_count++] = decoder->depth;
        return NULL;
    case MEMOIZE:
        return memoize(decoder, decoder->memo.count);
    case BINPUT:
    case LONG_BINPUT:
        return memoize(decoder, take_operand(decoder, opcode == BINPUT ? 1 : 4));
    case BINGET:
    case LONG_BINGET:
        return push_reference(decoder, take_operand(decoder, opcode == BINGET ? 1 : 4));
    case BININT1:
        return push(decoder, PICKLE_INTEGER, (int64_t)take_operand(decoder, 1));
    case BININT2:
        return push(decoder, PICKLE_INTEGER, (int64_t)take_operand(decoder, 2));
    case BININT:
        return push(decoder, PICKLE_INTEGER, (int32_t)take_operand(decoder, 4));
    case LONG1:
        return push_counted(decoder, 1, PICKLE_INTEGER);
    case SHORT_BINUNICODE:
    case BINUNICODE:
        return push_counted(decoder, opcode == BINUNICODE ? 4 : 1, PICKLE_STRING);
    case SHORT_BINBYTES:
    case BINBYTES:
        return push_counted(decoder, opcode == BINBYTES ? 4 : 1, PICKLE_OTHER);
    case BINFLOAT:
        decoder->at += sizeof(double);
        return push(decoder, PICKLE_OTHER, 0);
    case NONE:
    case NEWTRUE:
    case NEWFALSE:
        return push(decoder, PICKLE_OTHER, 0);
    case EMPTY_DICT:
        return push_container(decoder, PICKLE_DICT, 0);
    case EMPTY_LIST:
    case EMPTY_TUPLE:
        return push_container(decoder, PICKLE_LIST, 0);
    case TUPLE1:
    case TUPLE2:
    case TUPLE3:
        return push_container(decoder, PICKLE_LIST, 1 + (size_t)opcode - TUPLE1);
    case TUPLE:
        return push_container(decoder, PICKLE_LIST, pop_mark(decoder));
    case APPEND:
    case APPENDS:
        return fill_container(decoder, PICKLE_LIST, opcode == APPEND ? 1 : pop_mark(decoder));
    case SETITEM:
    case SETITEMS:
        return fill_container(decoder, PICKLE_DICT, opcode == SETITEM ? 2 : pop_mark(decoder));
    case PROTO:
    case FRAME:
        decoder->at += opcode == PROTO ? 1 : 8;
        return NULL;
    case STOP:
        decoder->has_stopped = true;
        return decoder->depth == 1 ? NULL : refuse_damage(decoder, "it stops inside a value");
    default:
        return refuse_opcode(decoder, opcode);
    }
}

static gtl_error *decode(struct decoder *decoder)
{
    TRY(source_open(decoder->request->path, &decoder->source));
    TRY(refill(decoder, BLOCK_SIZE));
    while (!decoder->has_stopped) {
        push_references(decoder);
        if (decoder->end - decoder->at < LONGEST_FIXED_OPCODE)
            TRY(refill(decoder, LONGEST_FIXED_OPCODE));
        if (decoder->depth == LARGEST_STACK)
            return error_failed("the pickle has more than the limit of %d values outside any "
                                "container",
                                LARGEST_STACK);
        gtl_error *error = decode_opcode(decoder);
        if (decoder->at > decoder->end) {
            gtl_error_destroy(error);
            return refuse_cut(decoder);
        }
        TRY(error);
    }
    return refill(decoder, 1);
}

gtl_error *decode_pickle(const struct read_request *request, struct pickle_builder *builder,
                         struct notes *notes, pickle_value *root)
{
    struct decoder *decoder = calloc(1, sizeof *decoder);
    CHECK_ALLOC(decoder);
    decoder->request = request;
    decoder->builder = builder;
    gtl_error *error = decode(decoder);
    *root = decoder->stack[0];
    notes_count(notes, NOTE_TRAILING_DATA, !error && decoder->at < decoder->end && *decoder->at);
    source_close(decoder->source);
    text_free(&decoder->buffer);
    vec_free(&decoder->memo);
    free(decoder);
    return error;
}
