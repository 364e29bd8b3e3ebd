/* The queue and the outputs. README.md describes both. */
#ifndef VALVES_H
#define VALVES_H

#include <stdbool.h>
#include <stdint.h>

#define QUEUE_LENGTH 128
#define MOST_TENTHS 1200

enum base { BY_CLOCK, BY_COUNT, BY_COUNT_DOWN };

struct plan {
    uint16_t number;
    uint16_t base;
    uint16_t open_tenths;
    uint16_t silence_tenths;
    uint32_t eject;
    uint32_t from;
};

struct report {
    uint16_t number;
    uint16_t first_number;
    uint32_t queued_until;
    uint32_t cut;
    uint16_t late;
    uint16_t dropped;
};

extern struct report valves_report;

void valves_start(void);

/* Switches what is due. The time between two calls is the error of an edge, so every loop must call it. */
void valves_keep_time(void);
uint32_t valves_open(void);

/* A plan is taken as its head, each of its spans, and its end. The outputs follow the old one meanwhile. */
void valves_begin(const struct plan *plan, bool has_spans);
void valves_add(uint16_t length, uint32_t outputs);
void valves_end(void);

/* Drops the plan, and holds these outputs for a second. */
void valves_hold(uint32_t outputs);

#endif
