/* Feeds the firmware damaged and random frames, natively. Its arguments are a seed and a number of frames. */
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>

#include "modbus.h"
#include "port.h"
#include "valves.h"

#define UNIT 1

static uint64_t state;
static uint32_t now, count, outputs;
static uint8_t request[400], reply[400];
static unsigned length, fed, replied, taken, refused;

static uint32_t below(uint32_t limit) {
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(state >> 32) % limit;
}

uint8_t port_outputs(void) { return 24; }
uint32_t port_clock(void) { return now; }
uint32_t port_count(void) { return count; }
bool port_listen(void) { return true; }

void port_switch(uint32_t wanted) {
    assert(wanted >> 24 == 0);
    outputs = wanted;
}

bool port_receive(uint8_t *byte) {
    if (fed == length) return false;
    *byte = request[fed++];
    return true;
}

bool port_send(uint8_t byte) {
    assert(replied < 256);
    reply[replied++] = byte;
    return true;
}

static uint16_t crc_of(const uint8_t *bytes, unsigned size) {
    uint16_t crc = 0xFFFF;
    for (unsigned n = 0; n < 8 * size; n++) crc = (crc >> 1) ^ (((crc ^ bytes[n / 8] >> n % 8) & 1) ? 0xA001 : 0);
    return crc;
}

static void put(uint32_t value, int bytes) {
    while (bytes--) request[length++] = (uint8_t)(value >> 8 * bytes);
}

static void write_plan(void) {
    uint32_t spans = below(38), base = below(20) ? 0 : below(3);
    uint32_t from = below(3) ? valves_report.queued_until : (base == 0 ? now : base == 1 ? count : 0 - count);
    put(23, 1), put(0, 2), put(12, 2), put(0x100, 2), put(8 + 3 * spans, 2), put(16 + 6 * spans, 1);
    put(below(500), 2), put(base, 2), put(1 + below(1200), 2), put(1 + below(1200), 2), put(below(~0U), 4);
    put(from + below(2000) - 1000, 4);
    while (spans--) put(below(4) ? below(3000) : below(0x10000), 2), put(below(~0U), 4);
}

static void write_request(void) {
    uint32_t kind = below(10), coils = below(40);
    length = fed = replied = 0;
    put(UNIT, 1);
    if (kind < 6) {
        write_plan();
    } else if (kind == 6) {
        put(15, 1), put(below(30), 2), put(coils, 2), put((coils + 7) / 8, 1);
        for (unsigned n = 0; n < (coils + 7) / 8; n++) put(below(256), 1);
    } else if (kind == 7) {
        put(1 + 2 * below(3), 1), put(below(30), 2), put(below(2) ? below(30) : 0xFF00, 2);
    } else {
        for (unsigned n = below(300); n > 0; n--) put(below(256), 1);
    }
    for (unsigned n = below(2) ? below(4) : 0; n > 0; n--) request[below(below(2) && length > 30 ? 30 : length)] = (uint8_t)below(256);
    if (!below(10)) length = 1 + below(length + 8);
    uint16_t crc = crc_of(request, length) ^ (below(10) ? 0 : 1U << below(16));
    put(crc & 0xFF, 1), put(crc >> 8, 1);
}

static void run(unsigned steps, uint32_t ticks) {
    while (steps--) {
        now += ticks;
        count += below(4) - 1;
        valves_keep_time();
        modbus_serve(UNIT);
    }
}

int main(int arguments, char **argument) {
    assert(arguments == 3);
    state = strtoull(argument[1], NULL, 10);
    now = 0 - below(10000000), count = 0 - below(100000);
    valves_start();
    for (int frame = atoi(argument[2]); frame > 0; frame--) {
        write_request();
        run(length + 100, 10);
        bool is_ours = length >= 4 && length <= 256 && request[0] == UNIT && crc_of(request, length) == 0;
        assert(is_ours == (replied > 0));
        if (replied) {
            assert(crc_of(reply, replied) == 0 && reply[0] == UNIT && (reply[1] | 0x80) == (request[1] | 0x80));
            *(reply[1] & 0x80 ? &refused : &taken) += 1;
        }
        if (frame % 2000 == 1) {
            run(121 * TICKS_PER_S / 500, 500);
            assert(outputs == 0);
        }
    }
    printf("%u %u %u %u\n", taken, refused, valves_report.late, valves_report.dropped);
}
