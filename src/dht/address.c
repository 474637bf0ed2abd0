#include "dht/address.h"

#include "base/parse.h"

#include <arpa/inet.h>
#include <stdio.h>

bool gyre_addr_parse(gyre_addr *out, const char *text)
{
    const char *colon = strrchr(text, ':');
    uint64_t port = 0;
    if (colon == NULL || !gyre__parse_u64(colon + 1, strlen(colon + 1), UINT16_MAX, &port)) {
        return false;
    }
    const bool six = text[0] == '[' && colon[-1] == ']';
    const size_t len = (size_t)(colon - text) - (six ? 2 : 0);
    char host[INET6_ADDRSTRLEN] = {0};
    if (len >= sizeof host) {
        return false;
    }
    memcpy(host, text + six, len);
    *out = (gyre_addr){.port = (uint16_t)port, .family = six ? 6 : 4};
    return inet_pton(six ? AF_INET6 : AF_INET, host, out->ip) == 1;
}

char *gyre_addr_format(char out[GYRE_ADDR_TEXT_SIZE], const gyre_addr *addr)
{
    char host[INET6_ADDRSTRLEN];
    inet_ntop(addr->family == 4 ? AF_INET : AF_INET6, addr->ip, host, sizeof host);
    snprintf(out, GYRE_ADDR_TEXT_SIZE, addr->family == 4 ? "%s:%u" : "[%s]:%u", host, addr->port);
    return out;
}

bool gyre_addr_from_sockaddr(gyre_addr *out, const struct sockaddr *from)
{
    if (from->sa_family == AF_INET) {
        const struct sockaddr_in *four = (const void *)from;
        *out = (gyre_addr){.port = ntohs(four->sin_port), .family = 4};
        memcpy(out->ip, &four->sin_addr, 4);
    } else if (from->sa_family == AF_INET6) {
        const struct sockaddr_in6 *six = (const void *)from;
        const bool mapped = IN6_IS_ADDR_V4MAPPED(&six->sin6_addr);
        *out = (gyre_addr){.port = ntohs(six->sin6_port), .family = mapped ? 4 : 6};
        memcpy(out->ip, six->sin6_addr.s6_addr + (mapped ? 12 : 0), gyre__ip_size(out));
    } else {
        return false;
    }
    return true;
}

uint32_t gyre_addr_to_sockaddr(struct sockaddr_storage *out, const gyre_addr *addr)
{
    if (addr->family == 4) {
        struct sockaddr_in four = {.sin_family = AF_INET, .sin_port = htons(addr->port)};
        memcpy(&four.sin_addr, addr->ip, 4);
        memcpy(out, &four, sizeof four);
        return sizeof four;
    }
    struct sockaddr_in6 six = {.sin6_family = AF_INET6, .sin6_port = htons(addr->port)};
    memcpy(&six.sin6_addr, addr->ip, 16);
    memcpy(out, &six, sizeof six);
    return sizeof six;
}

static const uint8_t zeros[16];

static bool is_loopback(const gyre_addr *addr)
{
    return addr->family == 4 ? addr->ip[0] == 127
                             : memcmp(addr->ip, zeros, 15) == 0 && addr->ip[15] == 1;
}

static bool is_link_local(const gyre_addr *addr)
{
    const uint8_t *ip = addr->ip;
    return addr->family == 4 ? ip[0] == 169 && ip[1] == 254
                             : ip[0] == 0xFE && (ip[1] & 0xC0) == 0x80;
}

bool gyre__addr_is_public(const gyre_addr *addr)
{
    const uint8_t *ip = addr->ip;
    if (is_loopback(addr) || is_link_local(addr)) {
        return false;
    }
    if (addr->family == 6) {
        return (ip[0] & 0xFE) != 0xFC;
    }
    return ip[0] != 10 && !(ip[0] == 172 && (ip[1] & 0xF0) == 16) &&
           !(ip[0] == 192 && ip[1] == 168) && !(ip[0] == 100 && (ip[1] & 0xC0) == 64);
}

bool gyre__addr_is_unicast(const gyre_addr *addr)
{
    if (addr->port == 0) {
        return false;
    }
    if (addr->family == 4) {
        return addr->ip[0] != 0 && addr->ip[0] < 224;
    }
    /* ::/80 also holds the IPv4-mapped addresses, which would get round the rules for IPv4. */
    return addr->family == 6 && addr->ip[0] != 0xFF &&
           (is_loopback(addr) || memcmp(addr->ip, zeros, 10) != 0);
}

bool gyre__addr_may_refer(const gyre_addr *teller, const gyre_addr *told)
{
    if (!gyre__addr_is_unicast(told)) {
        return false;
    }
    if (is_loopback(told)) {
        return is_loopback(teller);
    }
    if (is_link_local(told)) {
        return is_link_local(teller);
    }
    return gyre__addr_is_public(told) || !gyre__addr_is_public(teller);
}

size_t gyre__host_size(const gyre_addr *addr)
{
    return addr->family == 6 && gyre__addr_is_public(addr) ? 8 : gyre__ip_size(addr);
}

bool gyre__same_host(const gyre_addr *a, const gyre_addr *b)
{
    return a->family == b->family && memcmp(a->ip, b->ip, gyre__host_size(a)) == 0;
}

bool gyre__same_subnet(const gyre_addr *a, const gyre_addr *b)
{
    return a->family == b->family &&
           (a->family == 4 ? memcmp(a->ip, b->ip, 3) : memcmp(a->ip, b->ip, 6)) == 0;
}

size_t gyre__addr_pack(uint8_t *out, const gyre_addr *addr)
{
    const size_t size = gyre__ip_size(addr);
    memcpy(out, addr->ip, size);
    out[size] = (uint8_t)(addr->port >> 8);
    out[size + 1] = (uint8_t)addr->port;
    return size + 2;
}

gyre_addr gyre__addr_unpack(const uint8_t *data, size_t len)
{
    gyre_addr addr = {.port = (uint16_t)(data[len - 2] << 8 | data[len - 1]),
                      .family = len == 6 ? 4 : 6};
    memcpy(addr.ip, data, len - 2);
    return addr;
}
