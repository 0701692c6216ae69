package config

import (
	"errors"
	"net/url"
	"strconv"
	"strings"
)

// Address is a terminal's `ssh` setting, taken apart. Empty parts are left to ssh_config.
type Address struct{ User, Host, Port string }

// ParseAddress reads [ssh://][user@]host[:port].
func ParseAddress(text string) (Address, error) {
	errForm := errors.New("write [user@]host[:port] or an alias from ssh_config, and nothing else")
	rest := strings.TrimPrefix(text, "ssh://")
	var user string
	if at := strings.LastIndex(rest, "@"); at >= 0 {
		user, rest = rest[:at], rest[at+1:]
	}
	parsed, err := url.Parse("ssh://" + rest)
	if err != nil || parsed.Host != rest || parsed.Hostname() == "" {
		return Address{}, errForm
	}
	address := Address{User: user, Host: parsed.Hostname(), Port: parsed.Port()}
	// The user and the host become arguments of ssh, and a ProxyCommand puts them in a shell command line.
	if strings.HasPrefix(address.Host, "-") || strings.HasPrefix(user, "-") ||
		strings.ContainsAny(user+address.Host, " \t\n'\"`$;&|<>(){}") || strings.Contains(user, ":") {
		return Address{}, errForm
	}
	if port, err := strconv.ParseUint(address.Port, 10, 16); address.Port != "" && (err != nil || port == 0) {
		return Address{}, errors.New("use a port from 1 to 65535")
	}
	return address, nil
}
