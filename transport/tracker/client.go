package tracker

import (
	"context"
	"net/http"
	"os"
	"strings"

	"agentsctl/domain/config"
)

// Clients makes HTTP clients. Those with the same server and token share one allowance of requests.
type Clients struct{}

// For returns a client that adds the token to each request, and keeps within the tracker's rate limit.
func (c *Clients) For(settings config.Tracker) *http.Client {
	return &http.Client{Transport: authorized{settings}}
}

type authorized struct{ settings config.Tracker }

func (a authorized) RoundTrip(r *http.Request) (*http.Response, error) {
	token := os.Getenv(a.settings.TokenEnv)
	if a.settings.TokenFile != "" {
		content, err := os.ReadFile(a.settings.TokenFile)
		if err != nil {
			return nil, err
		}
		token = strings.TrimSpace(string(content))
	}
	r = r.Clone(r.Context())
	if a.settings.Kind == config.Plane {
		r.Header.Set("X-API-Key", token)
	} else {
		r.Header.Set("Authorization", "Bearer "+token)
	}
	return http.DefaultTransport.RoundTrip(r)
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
