#include "modbus.h"

#include "port.h"
#include "valves.h"

#define LONGEST_FRAME 256
#define SILENCE_TICKS (TICKS_PER_S * 17 / 10000) /* Just short of the 1.75 ms that a master leaves. */

#define REGISTERS 16
#define SIGNATURE 0x5642
#define VERSION 1
#define PLAN_ADDRESS 0x100
#define HEAD_BYTES 16
#define SPAN_BYTES 6

enum function { READ_COILS = 1, READ_REGISTERS = 3, WRITE_COIL = 5, WRITE_COILS = 15, WRITE_AND_READ = 23 };
enum refusal { TAKEN, BAD_FUNCTION, BAD_ADDRESS, BAD_VALUE };

/* The request, and then the reply in its place. */
static uint8_t frame[LONGEST_FRAME];
static uint16_t received, crc, heard_at;
static uint8_t reply_length, sent;
static uint32_t clock_then, count_then;

static void add_to_crc(uint8_t byte) {
    crc ^= byte;
    for (uint8_t bit = 0; bit < 8; bit++) crc = (crc & 1) ? (crc >> 1) ^ 0xA001 : crc >> 1;
}

static uint16_t word_at(uint8_t at) { return (uint16_t)((uint16_t)frame[at] << 8 | frame[at + 1]); }

static uint32_t long_at(uint8_t at) { return (uint32_t)word_at(at) << 16 | word_at(at + 2); }

static bool fits(uint16_t first, uint16_t count, uint8_t size) { return count && first < size && count <= size - first; }

static uint16_t register_at(uint8_t address) {
    switch (address) {
    case 0: return valves_report.number;
    case 1: return valves_report.first_number;
    case 2: return (uint16_t)(clock_then >> 16);
    case 3: return (uint16_t)clock_then;
    case 4: return (uint16_t)(count_then >> 16);
    case 5: return (uint16_t)count_then;
    case 6: return (uint16_t)(valves_report.queued_until >> 16);
    case 7: return (uint16_t)valves_report.queued_until;
    case 8: return (uint16_t)(valves_report.cut >> 16);
    case 9: return (uint16_t)valves_report.cut;
    case 10: return valves_report.late;
    case 11: return valves_report.dropped;
    case 12: return SIGNATURE;
    case 13: return VERSION;
    case 14: return port_outputs();
    default: return QUEUE_LENGTH;
    }
}

static enum refusal read_registers(void) {
    uint16_t first = word_at(2), count = word_at(4);
    if (!fits(first, count, REGISTERS)) return BAD_ADDRESS;
    frame[2] = (uint8_t)(2 * count);
    reply_length = 3;
    for (uint8_t n = 0; n < count; n++) {
        valves_keep_time();
        uint16_t value = register_at((uint8_t)(first + n));
        frame[reply_length++] = (uint8_t)(value >> 8);
        frame[reply_length++] = (uint8_t)value;
    }
    return TAKEN;
}

static uint32_t lowest_bits(uint16_t count) { return 0xFFFFFFFFUL >> (32 - count); }

static enum refusal read_coils(void) {
    uint16_t first = word_at(2), count = word_at(4);
    if (!fits(first, count, port_outputs())) return BAD_ADDRESS;
    uint32_t bits = (valves_open() >> first) & lowest_bits(count);
    frame[2] = (uint8_t)((count + 7) / 8);
    for (reply_length = 3; reply_length < 3 + frame[2]; bits >>= 8) frame[reply_length++] = (uint8_t)bits;
    return TAKEN;
}

/* Other outputs stay as they are held, but none that a plan opened is left open. */
static enum refusal set_coils(uint16_t count, uint32_t bits) {
    uint16_t first = word_at(2);
    if (!fits(first, count, port_outputs())) return BAD_ADDRESS;
    uint32_t written = lowest_bits(count) << first;
    uint32_t held = valves_report.first_number ? 0 : valves_open() | valves_report.cut;
    valves_hold((held & ~written) | ((bits << first) & written));
    reply_length = 6;
    return TAKEN;
}

static enum refusal write_coil(void) {
    uint16_t value = word_at(4);
    if (value != 0 && value != 0xFF00) return BAD_VALUE;
    return set_coils(1, value ? 1 : 0);
}

static enum refusal write_coils(void) {
    uint16_t count = word_at(4);
    if (received != 9U + frame[6] || frame[6] != (count + 7UL) / 8) return BAD_VALUE;
    uint32_t bits = 0;
    for (uint8_t n = frame[6]; n > 0; n--) bits = bits << 8 | frame[6 + n];
    return set_coils(count, bits);
}

static bool is_a_time(uint16_t tenths) { return tenths >= 1 && tenths <= MOST_TENTHS; }

/* Nothing of a plan is taken unless all of its head is sound, and a repeat of the last one is only answered. */
static enum refusal take_plan(void) {
    uint8_t bytes = frame[10];
    if (received != 13U + bytes || bytes != 2UL * word_at(8)) return BAD_VALUE;
    if (word_at(6) != PLAN_ADDRESS || !fits(word_at(2), word_at(4), REGISTERS)) return BAD_ADDRESS;
    valves_keep_time();
    if (bytes < HEAD_BYTES || (uint8_t)(bytes - HEAD_BYTES) % SPAN_BYTES) return BAD_VALUE;
    struct plan plan = {
        .number = word_at(11),
        .base = word_at(13),
        .open_tenths = word_at(15),
        .silence_tenths = word_at(17),
        .eject = long_at(19),
        .from = long_at(23),
    };
    if (!plan.number || plan.base > BY_COUNT_DOWN) return BAD_VALUE;
    if (!is_a_time(plan.open_tenths) || !is_a_time(plan.silence_tenths)) return BAD_VALUE;
    if (plan.number != valves_report.number || !valves_report.first_number) {
        valves_keep_time();
        valves_begin(&plan, bytes > HEAD_BYTES);
        for (uint8_t at = 11 + HEAD_BYTES; at < 11 + bytes; at += SPAN_BYTES) {
            valves_keep_time();
            valves_add(word_at(at), long_at(at + 2));
        }
        valves_end();
    }
    return read_registers();
}

static enum refusal obey(void) {
    switch (frame[1]) {
    case READ_COILS: return received == 8 ? read_coils() : BAD_VALUE;
    case READ_REGISTERS: return received == 8 ? read_registers() : BAD_VALUE;
    case WRITE_COIL: return received == 8 ? write_coil() : BAD_VALUE;
    case WRITE_COILS: return write_coils();
    case WRITE_AND_READ: return take_plan();
    default: return BAD_FUNCTION;
    }
}

static void answer(void) {
    clock_then = port_clock();
    count_then = port_count();
    enum refusal refusal = obey();
    if (refusal != TAKEN) {
        frame[1] |= 0x80;
        frame[2] = (uint8_t)refusal;
        reply_length = 3;
    }
    sent = 0;
    crc = 0xFFFF;
}

static void send_reply(void) {
    if (sent < reply_length) {
        if (port_send(frame[sent])) add_to_crc(frame[sent++]);
    } else if (sent < reply_length + 2) {
        if (port_send((uint8_t)(sent == reply_length ? crc : crc >> 8))) sent++;
    } else if (port_listen()) {
        reply_length = 0;
    }
}

void modbus_serve(uint8_t unit) {
    uint8_t byte;
    if (reply_length) {
        send_reply();
    } else if (port_receive(&byte)) {
        if (!received) crc = 0xFFFF;
        if (received < LONGEST_FRAME) frame[received] = byte;
        if (received <= LONGEST_FRAME) received++;
        add_to_crc(byte);
        heard_at = (uint16_t)port_clock();
    } else if (received && (uint16_t)((uint16_t)port_clock() - heard_at) >= SILENCE_TICKS) {
        if (received >= 4 && received <= LONGEST_FRAME && crc == 0 && frame[0] == unit) answer();
        received = 0;
    }
}
