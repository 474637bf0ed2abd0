#include "dhtsim/network.h"

#include "base/random.h"

#include <stdlib.h>
#include <string.h>

typedef struct datagram {
    uint32_t from, len;
    uint8_t data[];
} datagram;

typedef struct gyre__event {
    uint64_t at_ms;
    uint32_t host;
    datagram *datagram; /* NULL for a timer. */
} event;

gyre_addr gyre__network_address(uint32_t host)
{
    return (gyre_addr){{10, (uint8_t)(host >> 16), (uint8_t)(host >> 8), (uint8_t)host}, 6881, 4};
}

static uint32_t host_at(const gyre_addr *addr)
{
    return (uint32_t)addr->ip[1] << 16 | (uint32_t)addr->ip[2] << 8 | addr->ip[3];
}

static void push(gyre__network *network, event added)
{
    if (network->event_count == network->event_capacity) {
        const size_t capacity = 2 * network->event_capacity + 64;
        event *events = reallocarray(network->events, capacity, sizeof *events);
        if (events == NULL) {
            network->failed = true;
            free(added.datagram);
            return;
        }
        network->events = events;
        network->event_capacity = capacity;
    }
    event *heap = network->events;
    size_t at = network->event_count++;
    for (; at > 0 && heap[(at - 1) / 2].at_ms > added.at_ms; at = (at - 1) / 2) {
        heap[at] = heap[(at - 1) / 2];
    }
    heap[at] = added;
}

static event pop(gyre__network *network)
{
    event *heap = network->events;
    const event first = heap[0];
    const size_t count = --network->event_count;
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && heap[child + 1].at_ms < heap[child].at_ms;
        if (heap[child].at_ms >= heap[count].at_ms) {
            break;
        }
        heap[at] = heap[child];
    }
    heap[at] = heap[count];
    heap[count].datagram = NULL;
    return first;
}

/* A timer that is replaced by an earlier one stays in the heap, and is ignored when it comes up. */
static void set_timer(gyre__network *network, uint32_t host, uint64_t at_ms)
{
    at_ms = at_ms > network->now_ms ? at_ms : network->now_ms;
    if (at_ms < network->hosts[host].timer_ms) {
        network->hosts[host].timer_ms = at_ms;
        push(network, (event){at_ms, host, NULL});
    }
}

static uint64_t delay_ms(const gyre__network *network, uint32_t from, uint32_t to)
{
    const uint64_t pair = from < to ? (uint64_t)from << 32 | to : (uint64_t)to << 32 | from;
    const uint64_t round_trip_ms =
        network->min_rtt_ms + gyre__mix(pair) % (network->max_rtt_ms - network->min_rtt_ms + 1);
    return (round_trip_ms + (from < to)) / 2;
}

static void transmit(gyre__network *network, uint32_t from, const gyre_packet *packet)
{
    const uint32_t to = host_at(&packet->to);
    if (to >= network->host_count || network->hosts[to].side != network->hosts[from].side ||
        (double)(gyre__random(&network->random) >> 11) * 0x1p-53 < network->loss) {
        return;
    }
    datagram *sent = malloc(sizeof *sent + packet->bytes.len);
    if (sent == NULL) {
        network->failed = true;
        return;
    }
    *sent = (datagram){from, (uint32_t)packet->bytes.len};
    memcpy(sent->data, packet->bytes.data, sent->len);
    push(network, (event){network->now_ms + delay_ms(network, from, to), to, sent});
}

static void happen(gyre__network *network, const event *due)
{
    gyre__host *host = &network->hosts[due->host];
    gyre_dht *dht = host->dht;
    if (dht == NULL || (due->datagram == NULL && due->at_ms != host->timer_ms)) {
        return;
    }
    if (due->datagram != NULL) {
        const gyre_addr from = gyre__network_address(due->datagram->from);
        gyre_dht_receive(dht, &from, due->datagram->data, due->datagram->len, network->now_ms);
    } else {
        host->timer_ms = UINT64_MAX;
    }
    uint64_t deadline_ms = gyre_dht_deadline_ms(dht);
    if (deadline_ms <= network->now_ms) {
        gyre_dht_expire(dht, network->now_ms);
        deadline_ms = gyre_dht_deadline_ms(dht);
    }
    for (gyre_packet packet; gyre_dht_next_packet(dht, &packet);) {
        transmit(network, due->host, &packet);
    }
    set_timer(network, due->host, deadline_ms);
}

void gyre__network_run(gyre__network *network, uint64_t duration_ms)
{
    const uint64_t end_ms = network->now_ms + duration_ms;
    while (network->event_count > 0 && network->events[0].at_ms <= end_ms && !network->failed) {
        const event due = pop(network);
        network->now_ms = due.at_ms;
        happen(network, &due);
        free(due.datagram);
    }
    network->now_ms = end_ms;
}

void gyre__network_add(gyre__network *network, uint32_t bootstrap)
{
    if (network->host_count == network->host_capacity) {
        const uint32_t capacity = 2 * network->host_capacity + 64;
        gyre__host *hosts = reallocarray(network->hosts, capacity, sizeof *hosts);
        if (hosts == NULL) {
            network->failed = true;
            return;
        }
        network->hosts = hosts;
        network->host_capacity = capacity;
    }
    uint8_t seed[GYRE_DHT_SEED_SIZE];
    for (size_t i = 0; i < sizeof seed; i++) {
        seed[i] = (uint8_t)gyre__random(&network->random);
    }
    gyre_dht *dht = NULL;
    const gyre_addr through = gyre__network_address(bootstrap);
    if (gyre_dht_new(&dht, seed, NULL) != GYRE_OK ||
        gyre_dht_set(dht, GYRE_DHT_IPV6, 0, NULL) != GYRE_OK ||
        (bootstrap != GYRE__NO_HOST && gyre_dht_add_bootstrap(dht, &through, NULL) != GYRE_OK)) {
        network->failed = true;
        gyre_dht_free(dht);
        return;
    }
    network->hosts[network->host_count] = (gyre__host){dht, UINT64_MAX, 0};
    set_timer(network, network->host_count++, 0);
}

void gyre__network_kill(gyre__network *network, uint32_t host)
{
    gyre_dht_free(network->hosts[host].dht);
    network->hosts[host].dht = NULL;
}

gyre_dht *gyre__network_use(gyre__network *network, uint32_t host)
{
    set_timer(network, host, 0);
    return network->hosts[host].dht;
}

void gyre__network_free(gyre__network *network)
{
    for (uint32_t i = 0; i < network->host_count; i++) {
        gyre_dht_free(network->hosts[i].dht);
    }
    for (size_t i = 0; i < network->event_count; i++) {
        free(network->events[i].datagram);
    }
    free(network->hosts);
    free(network->events);
}
