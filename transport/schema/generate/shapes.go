package main

func ref(name string) *shape { return &shape{Ref: "#/definitions/" + name} }

// text is any scalar, which is taken as it was written.
func text() *shape { return &shape{Types: []string{"string", "number", "boolean"}} }

func textOrNothing() *shape { return &shape{Types: append(text().Types, "null")} }

func duration() *shape {
	s := matching(`^(([0-9]*\.?[0-9]+ *(ns|us|µs|ms|s|m|h) *)+|[0-9]+ *d)$`)
	s.Extra = map[string]any{"errorMessage": "Use a time with units, such as 90s, 30m, 1h30m or 14d."} // Editors show it in place of the pattern.
	return s
}

func atLeast(least float64) *shape { return &shape{Type: "integer", Minimum: &least} }

func between(least, most float64) *shape {
	return &shape{Type: "integer", Minimum: &least, Maximum: &most}
}

func dollars() *shape {
	return &shape{Types: []string{"number", "string"}, Minimum: new(0.0), Pattern: `^\$?[0-9.]+$`}
}

func matching(pattern string) *shape { return &shape{Type: "string", Pattern: pattern} }

func oneOf[Word ~string](words ...Word) *shape {
	s := &shape{Type: "string"}
	for _, word := range words {
		s.Enum = append(s.Enum, word)
	}
	return s
}

func oneOrList(item *shape) *shape {
	return &shape{AnyOf: []*shape{{Types: []string{"array", "null"}, Items: item}, item.CloneSchemas()}}
}

func byName(value *shape) *shape {
	return &shape{Types: []string{"object", "null"}, AdditionalProperties: value}
}

func switchOr(settings *shape) *shape { return &shape{AnyOf: []*shape{settings, {Type: "boolean"}}} }

// eitherKey asks for exactly one of some keys.
func eitherKey(s *shape, names ...string) *shape {
	s.Type, s.Types, s.OneOf = "object", nil, nil
	for _, name := range names {
		s.OneOf = append(s.OneOf, &shape{Required: []string{name}})
	}
	return s
}
