package store

import (
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	json "github.com/go-json-experiment/json/v1"

	"agentsctl/cluster"
	"agentsctl/domain/fault"
	"agentsctl/domain/plan"
	"agentsctl/domain/run"
)

func format1Samples(t *testing.T) (samples map[string]json.RawMessage) {
	t.Helper()
	must(t, json.Unmarshal(format1JSON, &samples))
	return samples
}

// fieldsOf returns, by path, each field of a sample record as a record that has nothing else.
// It does not use shape, so that a field which shape overlooks is found.
func fieldsOf(path string, value json.RawMessage) map[string]string {
	fields := map[string]string{}
	var list []json.RawMessage
	var object map[string]json.RawMessage
	if json.Unmarshal(value, &list) == nil && len(list) > 0 {
		for inner, alone := range fieldsOf(path, list[0]) {
			fields[inner] = "[" + alone + "]"
		}
	} else if json.Unmarshal(value, &object) == nil {
		for name, field := range object {
			fields[path+"."+name] = `{"` + name + `":` + string(field) + "}"
			for inner, alone := range fieldsOf(path+"."+name, field) {
				fields[inner] = `{"` + name + `":` + alone + "}"
			}
		}
	}
	return fields
}

func TestWhileUpgradingOnlyAFieldThatMayBeDroppedIsStored(t *testing.T) {
	s := newStore(t, 1)
	withShell := func(tx *cluster.Tx) {
		LivePlans.Put(tx, "p", "box")
		Settings.Put(tx, "p", plan.Settings{Shell: "python3"})
	}
	err := change(s, withShell)
	if !fault.Is(err, fault.Refused) || fault.From(err).Reason != "upgrading" || !strings.Contains(err.Error(), "`shell` cannot be used until") {
		t.Errorf("a shell at format 1 gave %v", err)
	}
	if _, found := get(t, s, LivePlans, "p"); found {
		t.Error("a part of the refused transaction was stored")
	}
	must(t, change(s, func(tx *cluster.Tx) { Settings.Put(tx, "p", plan.Settings{Strict: true}) }))
	if settings, _ := get(t, s, Settings, "p"); !settings.Strict {
		t.Error("a field that may be dropped was not stored")
	}
	s.Format = 2
	must(t, change(s, withShell))
}

// A plan of the previous release sets these without asking, so it would stop until the upgrade was over.
func TestWhileUpgradingAThreadGoesOnAndAFailedAgentsResultIsStored(t *testing.T) {
	used := run.Usage{InputTokens: 100}
	command := run.Command{Thread: "t", Earlier: used, Allowance: run.Allowance{Tokens: 500}}
	failed := run.Run{Result: run.Result{Class: run.Crash, Remark: "I cannot.", Metered: used}}
	must(t, change(newStore(t, 1), func(tx *cluster.Tx) {
		Commands.Put(tx, "p", command)
		Runs.Put(tx, "p", failed)
		FinishedRuns.Put(tx, "p", failed)
	}))
}

func TestTheKeysOfAMapAreNotTakenForNewFields(t *testing.T) {
	s := newStore(t, 1)
	putRaw(t, s, map[string]string{"config/current": `{"projects":{"shell":{"source":"x"}},"terminals":{"box":{"env":{"copy":"1"}}}}`})
	err := change(s, func(tx *cluster.Tx) {
		rawTable(Configs.Name).Put(tx, Current, json.RawMessage(`{"projects":{"web":{"source":"x"},"api":{"shell":"zsh"}}}`))
	})
	if !fault.Is(err, fault.Refused) {
		t.Errorf("the shell of a second project gave %v", err)
	}
}

func TestEachNewFieldIsRefusedOrListedAsOneThatMayBeDropped(t *testing.T) {
	s, samples, stale := newStore(t, 1), format1Samples(t), slices.Clone(mayBeDropped)
	for table := range recordTypes() {
		if samples[table] == nil {
			// These are written only after the upgrade. Notices and cursors need the config's `notify`, which is refused until then.
			if !slices.Contains([]string{Versions.Name, Outages.Name, Notices.Name, Cursors.Name}, table) {
				t.Errorf("format 1 lacks the table %s, and nothing refuses a write to it", table)
			}
			continue
		}
		golden, err := os.ReadFile(filepath.Join("testdata", "records", table+".json"))
		must(t, err)
		known := fieldsOf(table, samples[table])
		for path, alone := range fieldsOf(table, golden) {
			parent := path[:strings.LastIndexByte(path, '.')]
			if known[path] != "" || parent != table && known[parent] == "" {
				continue
			}
			err := change(s, func(tx *cluster.Tx) {
				if table == Events.Name {
					rawTable(table).Append(tx, "id", json.RawMessage(alone))
				} else {
					rawTable(table).Put(tx, "id", json.RawMessage(alone))
				}
			})
			if listed := slices.Contains(mayBeDropped, path); listed && err != nil || !listed && !fault.Is(err, fault.Refused) {
				t.Errorf("%s: listed in mayBeDropped is %t, and a write at format 1 gave %v", path, listed, err)
			}
			stale = slices.DeleteFunc(stale, func(listed string) bool { return listed == path })
		}
	}
	if len(stale) > 0 {
		t.Errorf("mayBeDropped lists %v, which are not new fields", stale)
	}
}

// A new field without omitempty would stop every write to its table for as long as an upgrade lasts.
func TestARecordOfFormat1IsReadWholeAndCanBeWrittenBack(t *testing.T) {
	s, types := newStore(t, 1), recordTypes()
	types[format1Receipts.Name] = reflect.TypeOf(Receipt{}.Progress)
	var lost []string
	for table, sample := range format1Samples(t) {
		if types[table] == nil {
			t.Errorf("the table %s is no longer read", table)
			continue
		}
		record := reflect.New(types[table])
		must(t, json.Unmarshal(sample, record.Interface()))
		written := json.RawMessage(canonical(t, record))
		must(t, change(s, func(tx *cluster.Tx) { rawTable(table).Put(tx, "id", written) }))

		before, after := fieldsOf(table, sample), fieldsOf(table, written)
		for path, alone := range before {
			hasFields := slices.ContainsFunc(slices.Collect(maps.Keys(before)), func(other string) bool { return strings.HasPrefix(other, path+".") })
			if !hasFields && strings.Join(strings.Fields(after[path]), "") != alone {
				lost = append(lost, path)
			}
		}
	}
	slices.Sort(lost)
	if migrated := []string{"issue.errand.tree", "issue.ready.behind"}; !slices.Equal(lost, migrated) {
		t.Errorf("the fields %v are lost or changed, and DecodeIssue sees only to %v", lost, migrated)
	}
}
