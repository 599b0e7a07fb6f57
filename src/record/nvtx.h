/* NVTX carries ranges both ways: ours to another tool, and the program's to us. */
#pragma once

#include "record/layout.h"

/* Returns what nvtx_forward_end needs. */
uint64_t nvtx_forward_begin(const char *name, bool is_nested);
void nvtx_forward_end(uint64_t id, bool is_nested);

/* The payload extension shares these with the ordinary handlers. `domain` may be NULL. */
struct nvtxEventAttributes_v2;
struct nvtxDomainRegistration_st;
uint64_t nvtx_begin_event(const void *domain, const struct nvtxEventAttributes_v2 *event,
                          enum word_tag tag);
int nvtx_pop(struct nvtxDomainRegistration_st *domain);
void nvtx_end(uint64_t id);

/* This lock guards the domains, registered strings and schemas. A fork holds it. */
void nvtx_lock(void);
void nvtx_unlock(void);
