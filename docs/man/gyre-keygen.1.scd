gyre-keygen(1)

# NAME

gyre-keygen - make a key for signing maps and values

# SYNOPSIS

*gyre keygen* _KEYFILE_ [*--show*]

# DESCRIPTION

Writes a new Ed25519 key to _KEYFILE_, with mode 0600, and prints the public key
in hexadecimal. It never replaces a file. Whoever can read _KEYFILE_ can change
the map of every proxy that follows the key.

# OPTIONS

*--show*
	Print the public key of an existing file.

# SEE ALSO

*gyre*(1), *gyre-publish*(1), *gyre-dht*(1)
