package testbed

import (
	"fmt"
	"testing"
)

func TestAScriptRunsAsSoonAsItIsWrittenWhileOtherTestsFork(t *testing.T) {
	for i := range 8 {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			t.Parallel()
			b := New(t)
			for n := range 150 {
				b.Spawn(b.Write(fmt.Sprint("script", n), "#!/bin/sh\n")).Succeed()
			}
		})
	}
}
