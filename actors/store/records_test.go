package store

import (
	"flag"
	"os"
	"path/filepath"
	"reflect"
	"testing"
	"time"

	json "github.com/go-json-experiment/json/v1"

	"agentsctl/cluster"
)

var update = flag.Bool("update", false, "rewrite the golden records")

func sampleOf[T any](table cluster.Table[T]) (string, reflect.Type) {
	return table.Name, reflect.TypeFor[T]()
}

func recordTypes() map[string]reflect.Type {
	types := map[string]reflect.Type{}
	add := func(name string, record reflect.Type) { types[name] = record }
	add(sampleOf(Plans))
	add(sampleOf(Settings))
	add(sampleOf(Steps))
	add(sampleOf(Retired))
	add(sampleOf(Bookmarks))
	add(sampleOf(Versions))
	add(sampleOf(LivePlans))
	add(sampleOf(Issues))
	add(sampleOf(Pinned))
	add(sampleOf(Days))
	add(sampleOf(LiveIssues))
	add(sampleOf(Resources))
	add(sampleOf(Uses))
	add(sampleOf(Runs))
	add(sampleOf(Commands))
	add(sampleOf(FinishedRuns))
	add(sampleOf(Checkpoints))
	add(sampleOf(Unmirrored))
	add(sampleOf(Cleanups))
	add(sampleOf(Events))
	add(sampleOf(Timeline))
	add(sampleOf(Notices))
	add(sampleOf(Cursors))
	add(sampleOf(Outages))
	add(sampleOf(Holds))
	add(sampleOf(Drains))
	add(sampleOf(Kept))
	add(sampleOf(HostKeys))
	add(sampleOf(Scans))
	add(sampleOf(Receipts))
	add(sampleOf(Configs))
	return types
}

// fill gives every field below a value something that is not zero, so that its JSON has every key.
func fill(value reflect.Value) {
	switch {
	case value.Type() == reflect.TypeFor[time.Time]():
		value.Set(reflect.ValueOf(time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)))
	case value.Type() == reflect.TypeFor[json.RawMessage]():
		value.SetBytes([]byte(`"json"`))
	case value.Kind() == reflect.Struct:
		for field, part := range value.Fields() {
			if field.IsExported() {
				fill(part)
			}
		}
	case value.Kind() == reflect.Pointer:
		value.Set(reflect.New(value.Type().Elem()))
		fill(value.Elem())
	case value.Kind() == reflect.Slice:
		value.Set(reflect.MakeSlice(value.Type(), 1, 1))
		fill(value.Index(0))
	case value.Kind() == reflect.Map:
		value.Set(reflect.MakeMap(value.Type()))
		value.SetMapIndex(filled(value.Type().Key()), filled(value.Type().Elem()))
	case value.Kind() == reflect.String:
		value.SetString("text")
	case value.Kind() == reflect.Bool:
		value.SetBool(true)
	default:
		value.Set(reflect.ValueOf(1).Convert(value.Type()))
	}
}

func filled(of reflect.Type) reflect.Value {
	value := reflect.New(of).Elem()
	fill(value)
	return value
}

// canonical returns the JSON of a record, indented and with its keys in order.
func canonical(t *testing.T, record reflect.Value) string {
	t.Helper()
	var tree any // Only this sorts the keys of a struct.
	encoded, err := json.Marshal(record.Interface())
	if err == nil {
		err = json.Unmarshal(encoded, &tree)
	}
	if err == nil {
		encoded, err = json.MarshalIndent(tree, "", " ")
	}
	if err != nil {
		t.Fatal(err)
	}
	return string(encoded) + "\n"
}

func TestEachRecordIsStoredAsItsGoldenFile(t *testing.T) {
	for name, record := range recordTypes() {
		file, got := filepath.Join("testdata", "records", name+".json"), canonical(t, filled(record))
		if *update {
			if err := os.WriteFile(file, []byte(got), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		if want, _ := os.ReadFile(file); got != string(want) {
			t.Errorf("a %s record no longer looks like %s. If that is meant, run this test with -update. It is now:\n%s", name, file, got)
		}
	}
}
