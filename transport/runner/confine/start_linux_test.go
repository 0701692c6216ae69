package confine

import (
	"os"
	"strings"
	"syscall"
	"testing"

	json "github.com/go-json-experiment/json/v1"
)

// A socket that is closed with a byte unread gives its other end an error. A reader is most likely to leave one where its buffer ends.
func TestAProgramStartsWhateverTheLengthOfItsRequest(t *testing.T) {
	r := request{Dir: "/", Program: "/bin/true", Argv: []string{"true"}, Env: []string{"PAD="}}
	unpadded, err := json.Marshal(r)
	if err != nil {
		t.Fatal(err)
	}
	for buffer := 256; buffer <= 64<<10; buffer *= 2 {
		for length := buffer - 1; length <= buffer+1; length++ {
			r.Env[0] = "PAD=" + strings.Repeat("x", length-len(unpadded))
			pid, err := start(r, [3]*os.File{os.Stdin, os.Stdout, os.Stderr})
			if err != nil {
				t.Errorf("a request of %d bytes: %v", length, err)
				continue
			}
			var status syscall.WaitStatus
			if _, err := syscall.Wait4(pid, &status, 0, nil); err != nil || status != 0 {
				t.Errorf("a request of %d bytes: the program ended with status %d (%v)", length, status, err)
			}
		}
	}
}
