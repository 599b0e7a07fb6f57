/*
 * This file reads protobuf's wire format without a schema, and never past the bytes that it is
 * given. A fault ends the reading of that message and sets a flag, which all the messages inside
 * one outer message share. A caller can thus read on, and check the flag once.
 */
#pragma once

#include "base/slice.h"

/* This is what is left to read of a message. It is also the bytes of a field of text. */
struct message {
    const char *at;
    const char *end;
    bool *is_damaged;
};

enum wire_type { WIRE_VARINT = 0, WIRE_FIXED64 = 1, WIRE_BYTES = 2, WIRE_FIXED32 = 5 };

struct wire_field {
    uint64_t number;
    enum wire_type type;
    uint64_t integer;       /* of a varint */
    struct message content; /* of the other types */
};

static inline struct message message_of(struct slice bytes, bool *is_damaged)
{
    return (struct message){bytes.start, slice_end(bytes), is_damaged};
}

static inline struct slice message_bytes(struct message message)
{
    return slice_between(message.at, message.end);
}

/* Always returns false. */
static inline bool reject_message(struct message *message)
{
    *message->is_damaged = true;
    message->at = message->end;
    return false;
}

static ALWAYS_INLINE uint64_t take_varint(struct message *message)
{
    uint64_t value = 0;
    if (message->at < message->end && (uint8_t)*message->at < 0x80)
        return (uint8_t)*message->at++;
    for (unsigned shift = 0; shift < 64 && message->at < message->end; shift += 7) {
        uint8_t byte = (uint8_t)*message->at++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    return reject_message(message);
}

/* Returns false at the end of the message, or at a fault. */
static ALWAYS_INLINE bool next_field(struct message *message, struct wire_field *field)
{
    if (message->at == message->end)
        return false;
    uint64_t tag = take_varint(message);
    uint64_t size = 0;
    *field = (struct wire_field){tag >> 3, tag & 7, .integer = 0};
    if (field->type == WIRE_VARINT && field->number) {
        field->integer = take_varint(message);
        return true;
    }
    if (field->type == WIRE_BYTES)
        size = take_varint(message);
    else if (field->type == WIRE_FIXED64 || field->type == WIRE_FIXED32)
        size = field->type == WIRE_FIXED64 ? 8 : 4;
    else
        return reject_message(message);
    if (!field->number || size > (uint64_t)(message->end - message->at))
        return reject_message(message);
    field->content = (struct message){message->at, message->at + size, message->is_damaged};
    message->at += size;
    return true;
}

/* Steps to the next field with that number. One of another type is a fault. */
static inline bool find_field(struct message *message, uint64_t number, enum wire_type type,
                              struct wire_field *field)
{
    while (next_field(message, field))
        if (field->number == number)
            return field->type == type || reject_message(message);
    return false;
}

/* Steps through a repeated field of messages or text. */
static inline bool next_child(struct message *message, uint64_t number, struct message *child)
{
    struct wire_field field;
    bool is_found = find_field(message, number, WIRE_BYTES, &field);
    *child = is_found ? field.content : *message;
    return is_found;
}

/* An absent field gives an empty message. */
static inline struct message child_at(struct message message, uint64_t number)
{
    struct message child;
    next_child(&message, number, &child);
    return child;
}

static inline struct slice text_at(struct message message, uint64_t number)
{
    return message_bytes(child_at(message, number));
}

static inline int64_t integer_at(struct message message, uint64_t number, int64_t otherwise)
{
    struct wire_field field;
    return find_field(&message, number, WIRE_VARINT, &field) ? (int64_t)field.integer : otherwise;
}
