package runner

import (
	"context"

	"agentsctl/domain/work"
)

// Perform is Client.Perform for a test that knows the operation's type.
func Perform[R work.Result](ctx context.Context, c *Client, operation work.Returns[R], env Environment) (R, error) {
	result, err := c.Perform(ctx, operation, env)
	typed, _ := result.(R) // result is nil after an error.
	return typed, err
}
