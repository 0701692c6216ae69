package tracker

import (
	"context"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"agentsctl/domain/config"
)

// Clients makes HTTP clients. Those with the same server and token share one allowance of requests.
// The zero value is ready for use.
type Clients struct {
	// Transport carries the requests. If nil, it is the network, through the environment's proxy.
	Transport http.RoundTripper

	mu         sync.Mutex
	network    *http.Transport
	allowances map[credential]*allowance
	secrets    secrets
}

// For returns a client that adds the token to each request, and keeps within the tracker's rate limit:
// a request waits for its turn, and is repeated if the server turns it away for coming too soon.
// The client talks to no other server, and takes tokens out of whatever it sends or receives.
func (c *Clients) For(driver Driver, settings config.Tracker) *http.Client {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.allowances == nil {
		c.allowances, c.network = map[credential]*allowance{}, newNetwork()
	}
	key := credential{server: strings.ToLower(settings.URL), file: settings.TokenFile, variable: settings.TokenEnv}
	if c.allowances[key] == nil {
		c.allowances[key] = &allowance{limits: newLimits(driver.Limits(key.server))}
	}
	c.allowances[key].state(settings.String(), settings.RequestsPerMinute)

	next := c.Transport
	if next == nil {
		next = c.network
	}
	return &http.Client{Transport: &httpTransport{authorize: driver.Authorize, credential: key, allowance: c.allowances[key], secrets: &c.secrets, next: next}}
}

// newNetwork sets no bound on connections, so that those that hang for one project hold up no other.
func newNetwork() *http.Transport {
	return &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
		TLSHandshakeTimeout: 10 * time.Second,
		MaxIdleConnsPerHost: 8,
		IdleConnTimeout:     time.Minute,
	}
}

// Purpose says who goes first when requests have to wait.
type Purpose int

// The purposes. A request with none is for Reading.
const (
	Reading Purpose = iota
	Polling
	// Writing covers the reads that a write needs.
	Writing
)

type purposeKey struct{}

// For marks the requests that are made with a context.
func For(ctx context.Context, purpose Purpose) context.Context {
	return context.WithValue(ctx, purposeKey{}, purpose)
}

func purposeOf(ctx context.Context) Purpose {
	purpose, _ := ctx.Value(purposeKey{}).(Purpose)
	return purpose
}
