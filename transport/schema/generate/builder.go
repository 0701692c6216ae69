package main

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	json "github.com/go-json-experiment/json/v1"
	"github.com/google/jsonschema-go/jsonschema"

	"agentsctl/domain/config"
	"agentsctl/domain/container"
)

type shape = jsonschema.Schema

// key is what a mapping's key means. Its shape is that of its field, unless one is given.
type key struct {
	about string
	shape *shape
}

type keys map[string]key

// stored marks a field that no file has a key for.
var stored = key{}

// builder makes one schema. A type must be defined before any that holds it.
type builder struct {
	definitions map[string]*shape
	types       map[reflect.Type]*shape
	err         error
}

func newBuilder() *builder {
	b := &builder{definitions: map[string]*shape{}, types: map[reflect.Type]*shape{}}
	define[string](b, "text", text())
	b.types[reflect.TypeFor[config.Duration]()] = define[time.Duration](b, "duration", duration())
	b.types[reflect.TypeFor[container.Choice]()] = &shape{Types: []string{"boolean", "string"}}
	return b
}

// define gives a type its shape, and returns a reference to that.
func define[T any](b *builder, name string, s *shape) *shape {
	b.definitions[name], b.types[reflect.TypeFor[T]()] = s, ref(name)
	return ref(name)
}

// mapping infers a struct's shape. A field that described leaves out is an error, so none is added unexplained.
func mapping[T any](b *builder, described keys, required ...string) *shape {
	s, err := jsonschema.For[T](&jsonschema.ForOptions{TypeSchemas: b.types})
	if err != nil {
		b.err = errors.Join(b.err, err)
		return &shape{}
	}
	for name, field := range s.Properties {
		if _, has := described[name]; !has {
			b.err = errors.Join(b.err, fmt.Errorf("%v has the key %q; describe it in transport/schema/generate", reflect.TypeFor[T](), name))
		}
		if field.Items != nil {
			s.Properties[name] = oneOrList(field.Items)
		} else if field.AdditionalProperties != nil {
			s.Properties[name] = byName(field.AdditionalProperties)
		}
	}
	for name, k := range described {
		if k.shape != nil {
			s.Properties[name] = k.shape.CloneSchemas()
		}
		switch property := s.Properties[name]; {
		case property == nil:
			b.err = errors.Join(b.err, fmt.Errorf("%v has no key %q; remove it from transport/schema/generate", reflect.TypeFor[T](), name))
		case k == stored:
			delete(s.Properties, name)
		default:
			property.Description = k.about
		}
	}
	s.PropertyOrder = slices.Sorted(maps.Keys(s.Properties))
	s.PatternProperties = map[string]*shape{"^x-": {Description: "Ignored: a place for anchors."}}
	s.Required = required
	if len(required) == 0 {
		s.Type, s.Types = "", []string{"object", "null"}
	}
	return s
}

// finish uses draft 7, which is the latest that every editor reads.
func (b *builder) finish(title string, top *shape) ([]byte, error) {
	top.Schema = "http://json-schema.org/draft-07/schema#"
	top.Title = title
	top.Definitions = b.definitions
	top.Type, top.Types = "object", nil
	encoded, err := json.MarshalIndent(top, "", "  ")
	return append(encoded, '\n'), errors.Join(b.err, err)
}
