/* The port for the Controllino MEGA: an ATmega2560 at 16 MHz, with outputs D0 to D23 and an encoder on IN0 and IN1. */
#include <avr/interrupt.h>
#include <avr/io.h>
#include <avr/wdt.h>

#include "modbus.h"
#include "port.h"
#include "valves.h"

#define CPU_HZ 16000000UL
#define TRANSMIT (_BV(PJ5) | _BV(PJ6)) /* The transceiver's /RE and DE. */

#if UNIT < 1 || UNIT > 247
#error "UNIT must be from 1 to 247"
#endif
#if BAUD < 38400 || BAUD > 250000
#error "BAUD must be from 38400 to 250000"
#endif

static volatile uint32_t count;

/* Both edges of channel A count, so a belt that trembles at one gains nothing. */
ISR(INT3_vect) {
    uint8_t channels = PIND & (_BV(PD3) | _BV(PD2));
    if (channels == _BV(PD3) || channels == _BV(PD2)) {
        count++;
    } else {
        count--;
    }
}

uint8_t port_outputs(void) { return 24; }

uint32_t port_clock(void) {
    static uint16_t laps, before;
    uint16_t ticks = TCNT1;
    if (ticks < before) laps++;
    before = ticks;
    return (uint32_t)laps << 16 | ticks;
}

uint32_t port_count(void) {
    cli();
    uint32_t copy = count;
    sei();
    return copy;
}

static inline uint8_t moved(uint8_t byte, uint8_t from, uint8_t to) { return (byte & _BV(from)) ? _BV(to) : 0; }

void port_switch(uint32_t outputs) {
    uint8_t d0 = (uint8_t)outputs, d8 = (uint8_t)(outputs >> 8), d16 = (uint8_t)(outputs >> 16);
    PORTE = moved(d0, 0, PE4) | moved(d0, 1, PE5) | moved(d0, 3, PE3);
    PORTG = moved(d0, 2, PG5);
    PORTH = (d0 & 0xF0) >> 1;
    PORTB = (uint8_t)(d8 << 4);
    PORTL = moved(d8, 4, PL7) | moved(d8, 5, PL6) | moved(d8, 6, PL5) | moved(d8, 7, PL4) | moved(d16, 0, PL3) |
            moved(d16, 1, PL2) | moved(d16, 2, PL1) | moved(d16, 3, PL0);
    PORTD = d16 & 0x70;
    PORTJ = (PORTJ & TRANSMIT) | moved(d16, 7, PJ4);
}

bool port_receive(uint8_t *byte) {
    if (!(UCSR3A & _BV(RXC3))) return false;
    *byte = UDR3;
    return true;
}

bool port_send(uint8_t byte) {
    if (!(UCSR3A & _BV(UDRE3))) return false;
    PORTJ |= TRANSMIT;
    cli(); /* The byte must not leave between the write and the clearing of the flag that says so. */
    UDR3 = byte;
    UCSR3A = _BV(U2X3) | _BV(TXC3);
    sei();
    return true;
}

bool port_listen(void) {
    if (!(UCSR3A & _BV(TXC3))) return false;
    PORTJ &= (uint8_t)~TRANSMIT;
    return true;
}

int main(void) {
    MCUSR = 0;
    wdt_enable(WDTO_60MS); /* A reset lets go of every output. */
    DDRE = _BV(PE3) | _BV(PE4) | _BV(PE5);
    DDRG = _BV(PG5);
    DDRH = 0x78;
    DDRB = 0xF0;
    DDRL = 0xFF;
    DDRD = 0x70;
    DDRJ = _BV(PJ4) | TRANSMIT;
    TCCR1B = _BV(CS11) | _BV(CS10); /* 250 kHz. */
    UCSR3A = _BV(U2X3);
    UBRR3 = (CPU_HZ / 8 + BAUD / 2) / BAUD - 1;
    UCSR3C = _BV(UCSZ31) | _BV(UCSZ30); /* 8N1. */
    UCSR3B = _BV(RXEN3) | _BV(TXEN3);
    EICRA = _BV(ISC30);
    EIFR = _BV(INTF3);
    EIMSK = _BV(INT3);
    sei();
    valves_start();
    for (;;) {
        wdt_reset();
        valves_keep_time();
        modbus_serve(UNIT);
    }
}
