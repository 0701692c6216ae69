package runner

import (
	"context"

	"agentsctl/domain/container"
)

// StartContainer brings a container up, or finds an existing one. After an error, no container that it created is left running.
func (c *Client) StartContainer(ctx context.Context, start StartContainer) (container.Started, error) {
	return call[container.Started](ctx, c, "StartContainer", start)
}

// StopContainer succeeds too if there is no container.
func (c *Client) StopContainer(ctx context.Context, stop StopContainer) error {
	_, err := call[bool](ctx, c, "StopContainer", stop)
	return err
}

// CheckContainer reports a container's health, and changes nothing. A failing engine is reported in
// Health.Trouble, not as an error.
func (c *Client) CheckContainer(ctx context.Context, check CheckContainer) (container.Health, error) {
	return call[container.Health](ctx, c, "CheckContainer", check)
}

// Exec is refused with container.Gone if the command has yet to start and cannot.
func (c *Client) Exec(ctx context.Context, exec Exec) (Executed, error) {
	return callInPieces[Executed](ctx, c, "Exec", exec)
}
