#include "valves.h"

#include "port.h"

#define MOST_OUTPUTS 32
#define TICKS_PER_VISIT (TICKS_PER_S / 10 / MOST_OUTPUTS)
#define HOLD_TENTHS 10

/* These outputs are on from the end of the span before, until this position. */
struct span {
    uint32_t until;
    uint32_t outputs;
};

struct report valves_report;

static struct span queue[QUEUE_LENGTH];
static uint8_t head, queued;
static uint8_t base;
static uint32_t fitted, eject, wanted, open;

static bool loading;
static uint32_t loaded_until;

static uint16_t open_tenths, silence_left;
static uint16_t tenths_open[MOST_OUTPUTS];
static uint32_t closed_since_visit, visited_bit;
static uint16_t visited_at;
static uint8_t visited;

static bool reached(uint32_t now, uint32_t position) { return ((now - position) & 0x80000000UL) == 0; }

static struct span *span_at(uint8_t index) { return &queue[(uint8_t)(head + index) % QUEUE_LENGTH]; }

static uint32_t position(void) {
    if (base == BY_CLOCK) return port_clock();
    return base == BY_COUNT ? port_count() : 0 - port_count();
}

static void switch_outputs(void) {
    uint32_t outputs = wanted & ~valves_report.cut;
    if (outputs != open) {
        port_switch(outputs);
        closed_since_visit |= outputs ^ open;
        open = outputs;
    }
}

static void drop_plan(uint32_t outputs) {
    queued = 0;
    eject = outputs & fitted;
    if (!eject) valves_report.cut = 0;
}

/* Looks at one output, so that each has its turn ten times a second and no call is long. */
static void visit(void) {
    if ((closed_since_visit | ~open) & visited_bit) {
        tenths_open[visited] = 0;
    } else if (++tenths_open[visited] >= open_tenths) {
        valves_report.cut |= visited_bit;
    }
    closed_since_visit &= ~visited_bit;
    visited_bit <<= 1;
    if (++visited < MOST_OUTPUTS) return;
    visited = 0;
    visited_bit = 1;
    if (silence_left && --silence_left == 0) {
        valves_report.first_number = 0;
        drop_plan(0);
    }
}

void valves_start(void) {
    fitted = 0xFFFFFFFFUL >> (MOST_OUTPUTS - port_outputs());
    visited_bit = 1;
    visited_at = (uint16_t)port_clock();
    port_switch(0);
}

void valves_keep_time(void) {
    uint32_t now = position();
    while (queued && reached(now, span_at(0)->until)) {
        head++;
        queued--;
    }
    if (queued) {
        wanted = span_at(0)->outputs;
    } else if (!loading) {
        wanted = eject;
    }
    switch_outputs();
    if (!loading && (uint16_t)((uint16_t)port_clock() - visited_at) >= TICKS_PER_VISIT) {
        visited_at += TICKS_PER_VISIT;
        visit();
    }
}

uint32_t valves_open(void) { return open; }

static bool append(uint32_t until, uint32_t outputs) {
    if (!queued || span_at(queued - 1)->outputs != outputs) {
        if (queued == QUEUE_LENGTH) return false;
        span_at(queued++)->outputs = outputs;
    }
    span_at(queued - 1)->until = until;
    return true;
}

static void keep_only_before(uint32_t from) {
    while (queued > 1 && reached(span_at(queued - 2)->until, from)) {
        queued--;
        valves_keep_time();
    }
    if (reached(position(), from)) {
        queued = 0;
    } else if (queued && reached(span_at(queued - 1)->until, from)) {
        span_at(queued - 1)->until = from;
    } else if (!append(from, eject)) { /* Nothing was said of the belt up to there. */
        valves_report.queued_until = span_at(queued - 1)->until;
        return;
    }
    valves_report.queued_until = from;
}

void valves_begin(const struct plan *plan, bool has_spans) {
    valves_report.number = plan->number;
    if (!valves_report.first_number) valves_report.first_number = plan->number;
    open_tenths = plan->open_tenths;
    silence_left = plan->silence_tenths + 1;
    eject = plan->eject & fitted;
    if (plan->base != base) queued = 0;
    if (!has_spans) drop_plan(eject);
    base = (uint8_t)plan->base;
    loaded_until = plan->from;
    loading = true;
    if (has_spans) {
        valves_keep_time();
        keep_only_before(plan->from);
    } else {
        valves_report.queued_until = position();
    }
}

void valves_add(uint16_t length, uint32_t outputs) {
    uint32_t from = loaded_until, now = position();
    outputs &= fitted;
    bool opens = (outputs & ~wanted) != 0;
    loaded_until += length;
    if (from != valves_report.queued_until) { /* An earlier span found no room. */
        if (outputs) valves_report.dropped++;
    } else if (reached(now, loaded_until)) {
        if (opens) valves_report.dropped++;
        valves_report.queued_until = loaded_until;
    } else if (append(loaded_until, outputs)) {
        if (opens && reached(now, from)) valves_report.late++;
        valves_report.queued_until = loaded_until;
    } else if (outputs) {
        valves_report.dropped++;
    }
}

void valves_end(void) { loading = false; }

void valves_hold(uint32_t outputs) {
    valves_report.first_number = 0;
    open_tenths = MOST_TENTHS;
    silence_left = HOLD_TENTHS + 1;
    drop_plan(outputs);
}
