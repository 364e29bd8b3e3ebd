/* An ATmega2560 under simavr, stepped by its caller. simavr is GPL, and only this test bench links it. */
#include <simavr/avr_ioport.h>
#include <simavr/avr_uart.h>
#include <simavr/sim_elf.h>
#include <stdlib.h>
#include <string.h>

#define MOST 4096

struct event { uint64_t cycle; uint32_t source, value; };  /* From a port, by its letter, or 0 for a byte that was sent. */

struct bench {
    avr_t *avr;
    avr_uart_t *uart;
    uint32_t byte_cycles, events, heard, fed, most_unread;
    int64_t count;
    uint8_t hearing[MOST];
    struct event event[MOST];
    struct source { struct bench *bench; uint32_t name; } sources[8];
};

static void note(avr_irq_t *irq, uint32_t value, void *param) {
    struct source *source = param;
    struct bench *bench = source->bench;
    (void)irq;
    if (bench->events == MOST) abort();
    bench->event[bench->events++] = (struct event){bench->avr->cycle, source->name, value & 0xFF};
}

static void quiet(avr_t *avr, int level, const char *format, va_list arguments) {
    (void)avr, (void)level, (void)format, (void)arguments;
}

struct bench *bench_open(const char *elf, uint32_t byte_cycles) {
    struct bench *bench = calloc(1, sizeof *bench);
    elf_firmware_t firmware = {0};
    avr_global_logger_set(quiet);
    if (elf_read_firmware(elf, &firmware)) return NULL;
    firmware.frequency = 16000000;
    avr_t *avr = bench->avr = avr_make_mcu_by_name("atmega2560");
    avr_init(avr);
    avr_load_firmware(avr, &firmware);
    bench->byte_cycles = byte_cycles;
    for (avr_io_t *io = avr->io_port; io; io = io->next)
        if (!strcmp(io->kind, "uart") && ((avr_uart_t *)io)->name == '3') bench->uart = (avr_uart_t *)io;
    bench->uart->flags = 0;
    for (int n = 0; n < 8; n++) {
        uint32_t name = "BDEGHJL"[n];
        bench->sources[n] = (struct source){bench, name};
        avr_irq_t *irq = name ? avr_io_getirq(avr, AVR_IOCTL_IOPORT_GETIRQ(name), IOPORT_IRQ_REG_PORT)
                              : avr_io_getirq(avr, AVR_IOCTL_UART_GETIRQ('3'), UART_IRQ_OUTPUT);
        avr_irq_register_notify(irq, note, &bench->sources[n]);
    }
    return bench;
}

static avr_cycle_count_t feed(avr_t *avr, avr_cycle_count_t when, void *param) {
    struct bench *bench = param;
    uint32_t unread = (bench->uart->input.write - bench->uart->input.read) & 63;
    if (unread > bench->most_unread) bench->most_unread = unread;
    avr_raise_irq(avr_io_getirq(avr, AVR_IOCTL_UART_GETIRQ('3'), UART_IRQ_INPUT), bench->hearing[bench->fed++ % MOST]);
    return bench->fed < bench->heard ? when + bench->byte_cycles : 0;
}

void bench_hear(struct bench *bench, const uint8_t *bytes, uint32_t length) {
    if (length && bench->fed == bench->heard) avr_cycle_timer_register(bench->avr, 1, feed, bench);
    for (uint32_t n = 0; n < length; n++) bench->hearing[bench->heard++ % MOST] = bytes[n];
}

/* Channel B, on PD2, is set for the direction, and then channel A changes, on PD3. */
static void step_encoder(struct bench *bench, int forward) {
    bench->count += forward ? 1 : -1;
    uint32_t a = bench->count & 1;
    avr_raise_irq(avr_io_getirq(bench->avr, AVR_IOCTL_IOPORT_GETIRQ('D'), 2), forward ? !a : a);
    avr_raise_irq(avr_io_getirq(bench->avr, AVR_IOCTL_IOPORT_GETIRQ('D'), 3), a);
}

/* The encoder turns evenly from `from` to `to`, in counts. Returns how many events there were. */
uint32_t bench_run(struct bench *bench, uint64_t until, double from, double to) {
    avr_t *avr = bench->avr;
    uint64_t began = avr->cycle;
    bench->events = 0;
    while (avr->cycle < until) {
        bench->uart->cycles_per_byte = bench->byte_cycles;  /* simavr always counts a parity bit. */
        for (uint64_t next = avr->cycle + 32; avr->cycle < next;)
            if (avr_run(avr) >= cpu_Done) abort();
        double turned = from + (to - from) * (avr->cycle - began) / (until - began);
        if (turned >= bench->count + 1) step_encoder(bench, 1);
        if (turned < bench->count) step_encoder(bench, 0);
    }
    return bench->events;
}

struct event *bench_events(struct bench *bench) { return bench->event; }

uint32_t bench_most_unread(struct bench *bench) { return bench->most_unread; }

uint8_t *bench_memory(struct bench *bench) { return bench->avr->data; }

void bench_reset(struct bench *bench) {
    avr_cycle_count_t cycle = bench->avr->cycle;
    bench->fed = bench->heard;
    avr_reset(bench->avr);
    bench->avr->cycle = cycle;
}
