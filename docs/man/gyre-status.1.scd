gyre-status(1)

# NAME

gyre-status - show a running proxy, or follow its handoff

# SYNOPSIS

*gyre status* _ADMIN_ [*--wait*] [*--json*]

# DESCRIPTION

Prints each pool's phase and map version, and each server's state, requests, hit
rate and errors. _ADMIN_ is the address in the proxy's *admin* setting.

# OPTIONS

*--wait*
	First wait until every pool is stable, and show the keys moved and the time
	left on standard error: as a bar on a terminal, and as lines elsewhere.

*--json*
	Print the endpoint's _/status_.

# EXIT STATUS

0 for success; 1 if the proxy cannot be reached or, with *--wait*, a handoff
needs the operator; 2 for wrong usage.

# SEE ALSO

*gyre*(1), *gyre-proxy*(1)
