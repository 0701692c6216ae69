package issue

import (
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode"

	"agentsctl/domain/config"
	"agentsctl/domain/run"
)

// labelsOf writes settings back.
func labelsOf(s settings) (labels []string) {
	for name, value := range map[string]string{"model": s.model, "effort": s.effort, "tier": s.tier} {
		if value != "" {
			labels = append(labels, name+":"+value)
		}
	}
	if s.budget != 0 {
		labels = append(labels, "budget:"+s.budget.String())
	}
	for _, need := range s.needs {
		labels = append(labels, "cap:"+need)
	}
	return labels
}

func FuzzLabels(f *testing.F) {
	for _, seed := range []string{
		"bug|Model：Astra|effort: HIGH|tier:fast|budget:1h30m|cap:gpu|cap:arm", "model:a|model:b", "model:--help", "model:a b",
		"effort:", "tier:`x`\n@all", "budget:-1s", "budget:9999999h", "cap:", "cap:a：b", "model:SOL",
	} {
		f.Add(seed)
	}
	agent := config.Agent{Models: map[string]config.Model{"sol": {}, "Sol": {}, "astra": {Effort: "deep"}}, TierDefaults: map[string]string{"sol": "priority"}}
	f.Fuzz(func(t *testing.T, joined string) {
		labels := strings.Split(joined, "|")
		got, bad := readLabels(labels, agent)
		for range 8 { // The order of a map must decide nothing.
			if again, _ := readLabels(labels, agent); !reflect.DeepEqual(again, got) {
				t.Fatalf("read as %+v, and then as %+v", got, again)
			}
		}
		slices.Reverse(labels)
		if _, badBackwards := readLabels(labels, agent); (bad == nil) != (badBackwards == nil) {
			t.Fatalf("got %v in one order, and %v in the other", bad, badBackwards)
		}
		if bad != nil {
			if complaint := bad.in(config.English); !slices.Contains(labels, bad.label) || strings.ContainsAny(complaint, "\r\n") {
				t.Fatalf("the complaint is %q", complaint)
			}
			return
		}
		// These become arguments, and the last two are quoted within one.
		breaksOut := func(c rune) bool { return unicode.IsSpace(c) || unicode.IsControl(c) || c == '"' || c == '\\' }
		for _, value := range []string{got.model, got.effort, got.tier} {
			if strings.HasPrefix(value, "-") || strings.ContainsFunc(value, breaksOut) {
				t.Fatalf("%q was accepted", value)
			}
		}
		if got.budget < 0 || slices.Contains(got.needs, "") {
			t.Fatalf("%+v was accepted", got)
		}
		if back, bad := readLabels(labelsOf(got), agent); bad != nil || !reflect.DeepEqual(back, got) {
			t.Fatalf("%q read back as %+v and %v, not %+v", labelsOf(got), back, bad, got)
		}
	})
}

func FuzzTag(f *testing.F) {
	for _, seed := range []string{"", "[review] Done.", "\uFEFF## **[Question]** Which?", "`[PROGRESS]`", "Not [blocked]", "[queſtion]", "[bloc\u212Aed]"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, message string) {
		tag, written := tagOf(run.Result{Message: message})
		if !slices.Contains([]Tag{TagReview, TagQuestion, TagBlocked, TagProgress}, tag) || !written && tag != TagReview {
			t.Fatalf("got %q, written: %t", tag, written)
		}
		before, rest, _ := strings.Cut(message, "[")
		if word, _, _ := strings.Cut(rest, "]"); written && (!strings.EqualFold(word, string(tag)) || strings.ContainsFunc(before, unicode.IsLetter)) {
			t.Fatalf("%s is not what it starts with", tag)
		}
		if first, _ := tagOf(run.Result{Message: TagQuestion.String() + message}); first != TagQuestion {
			t.Fatalf("what follows a tag changed it to %s", first)
		}
		if _, counts := tagOf(run.Result{Message: "See " + message}); counts {
			t.Fatal("a tag counted in the middle of a message")
		}
		if failed, _ := tagOf(run.Result{Message: message, Class: run.Crash}); (failed != "") != written {
			t.Fatalf("after a crash it is %q", failed)
		}
	})
}
