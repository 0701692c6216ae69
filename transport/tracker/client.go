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

// Clients makes HTTP clients. Clients with the same server and token share one rate limit. The zero value is ready for use.
type Clients struct {
	// Transport carries the requests. If it is nil, they go over the network, through the environment's proxy.
	Transport http.RoundTripper

	mu         sync.Mutex
	network    *http.Transport
	schedulers map[credential]*scheduler
	secrets    secrets
}

// For returns a client that adds the token to each request, and keeps within the tracker's rate limit: a request waits for its
// turn, and is retried if the server rejects it as rate-limited. The client talks to no other server, and redacts tokens from
// whatever it sends or receives.
func (c *Clients) For(driver Driver, settings config.Tracker) *http.Client {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.schedulers == nil {
		c.schedulers, c.network = map[credential]*scheduler{}, newNetwork()
	}
	key := credential{server: strings.ToLower(settings.URL), file: settings.TokenFile, variable: settings.TokenEnv}
	if c.schedulers[key] == nil {
		c.schedulers[key] = &scheduler{limits: newLimits(driver.Limits(key.server))}
	}
	c.schedulers[key].state(settings.String(), settings.RequestsPerMinute)

	next := c.Transport
	if next == nil {
		next = c.network
	}
	return &http.Client{Transport: &httpTransport{authorize: driver.Authorize, credential: key, scheduler: c.schedulers[key], secrets: &c.secrets, next: next}}
}

// newNetwork does not limit the number of connections, so that one project's hanging requests cannot block another project's.
func newNetwork() *http.Transport {
	return &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
		TLSHandshakeTimeout: 10 * time.Second,
		MaxIdleConnsPerHost: 8,
		IdleConnTimeout:     time.Minute,
	}
}

// Purpose is why a request is made. It sets the request's priority when requests have to wait.
type Purpose int

// The purposes. A request with none is for Reading.
const (
	Reading Purpose = iota
	Polling
	// Writing covers the reads that a write needs.
	Writing
)

type purposeKey struct{}

// For returns a context whose requests have the given purpose.
func For(ctx context.Context, purpose Purpose) context.Context {
	return context.WithValue(ctx, purposeKey{}, purpose)
}

func purposeOf(ctx context.Context) Purpose {
	purpose, _ := ctx.Value(purposeKey{}).(Purpose)
	return purpose
}
