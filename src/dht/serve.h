/* Answering other nodes' queries. */
#ifndef GYRE_DHT_SERVE_H
#define GYRE_DHT_SERVE_H

#include "dht/message.h"

void gyre__serve(gyre_dht *dht, const gyre_addr *from, const gyre__message *query);

#endif
