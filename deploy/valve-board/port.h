/* What a port gives the firmware. None of these may wait. */
#ifndef PORT_H
#define PORT_H

#include <stdbool.h>
#include <stdint.h>

#define TICKS_PER_S 250000UL

/* How many outputs it has, at most 32. */
uint8_t port_outputs(void);

/* Ticks since the start, and the encoder's count. Both wrap. */
uint32_t port_clock(void);
uint32_t port_count(void);

/* Bit n is output n. */
void port_switch(uint32_t outputs);

/* Each returns whether a byte was moved. The first byte that is sent turns the transceiver round. */
bool port_receive(uint8_t *byte);
bool port_send(uint8_t byte);

/* Turns the transceiver back once the last byte has left, and returns whether it has. */
bool port_listen(void);

#endif
