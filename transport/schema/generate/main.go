// Command generate writes the schemas into the current directory. Their keys and shapes come from the
// types in domain, and this program adds what a type cannot say: meanings, ranges and shorter spellings.
package main

import (
	"errors"
	"fmt"
	"os"

	"agentsctl/transport/schema"
)

func main() {
	if err := errors.Join(write(schema.PlanFile, planSchema), write(schema.ConfigFile, configSchema)); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func write(name string, generate func() ([]byte, error)) error {
	content, err := generate()
	if err != nil {
		return err
	}
	return os.WriteFile(name, content, 0o644)
}
