// Command greeter is the small project that the example plans work on.
package main

import (
	"fmt"
	"os"
	"strings"
)

func greet(names []string) string {
	if len(names) == 0 {
		return "Hello, world!"
	}
	return "Hello, " + strings.Join(names, " and ") + "!"
}

func main() { fmt.Println(greet(os.Args[1:])) }
