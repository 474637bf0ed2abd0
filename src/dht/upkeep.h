/* What a node does unasked: join, check its contacts, refresh buckets, drop expired records. */
#ifndef GYRE_DHT_UPKEEP_H
#define GYRE_DHT_UPKEEP_H

#include "dht/calls.h"

void gyre__upkeep(gyre_dht *dht);
uint64_t gyre__upkeep_deadline(const gyre_dht *dht);

/* Learns from any reply that its sender is alive, and what our own address is. */
void gyre__upkeep_replied(gyre__realm *realm, const gyre__call *call, const gyre__message *reply);

#endif
