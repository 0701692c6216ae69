//go:build integration && release

package runner_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"agentsctl/deploy/testbed"
)

// needLinks are the tests that skip themselves under Wine, which makes none.
var needLinks = []string{"TestAnApplyFollowsNoLinkInTheSource", "TestEachKindOfLinkIsKeptAsItIsAndNotFollowed", "TestRestoreNeverWritesThroughALink"}

func TestTheRunnersTestsPassUnderWine(t *testing.T) {
	wine := testbed.New(t).Wine()
	wine.Go("test", "-c", "-vet=off", "-o", wine.Path("tests")+"/", "./transport/runner", "./transport/runner/rundir", "./transport/checkpoint")
	for name, flags := range map[string][]string{
		"rundir": nil, "runner": nil,
		// Wine reads a whole directory to make each file in it, so the test of one with thousands takes it most of a minute.
		"checkpoint": {"-test.skip=TestAChangeToOneFileAddsLittleToTheStore", "-rapid.checks=10", "-rapid.nofailfile"},
	} {
		suite := wine.Start("tests/"+name+".test.exe", append(flags, "-test.v")...)
		suite.Patience = 5 * time.Minute
		said := suite.Succeed().Stdout
		for _, skipped := range regexp.MustCompile(`--- SKIP: (\S+)`).FindAllStringSubmatch(said, -1) {
			if !slices.Contains(needLinks, skipped[1]) {
				t.Errorf("%s was skipped", skipped[1])
			}
		}
		if !strings.Contains(said, "--- PASS") {
			t.Errorf("no test ran:\n%s", said)
		}
	}
}
