/* The driver of `handoff: warm`: runs a member on the control thread. */
#ifndef GYRE_PROXY_HANDOFF_WARM_H
#define GYRE_PROXY_HANDOFF_WARM_H

#include "proxy/driver.h"

extern const gyre__driver gyre__warm_driver;

#endif
