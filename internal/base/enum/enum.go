// Package enum gives protobuf enum values the names that people read.
package enum

import (
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"
)

// Name returns a value's name in lower case and without its type's prefix:
// RUN_STATE_RETRY_FAILED is "retry_failed".
func Name(e protoreflect.Enum) string {
	values := e.Descriptor().Values()
	value := values.ByNumber(e.Number())
	if value == nil {
		return "unknown"
	}
	prefix := strings.TrimSuffix(string(values.ByNumber(0).Name()), "UNSPECIFIED")
	return strings.ToLower(strings.TrimPrefix(string(value.Name()), prefix))
}

// Parse is the reverse of Name, in any letter case. It does not give the zero value.
func Parse[E interface {
	~int32
	protoreflect.Enum
}](name string) (E, bool) {
	values := E(0).Descriptor().Values()
	for i := 1; i < values.Len(); i++ {
		if e := E(values.Get(i).Number()); strings.EqualFold(Name(e), name) {
			return e, true
		}
	}
	return 0, false
}

// Names returns what Parse takes.
func Names[E interface {
	~int32
	protoreflect.Enum
}]() (names []string) {
	values := E(0).Descriptor().Values()
	for i := 1; i < values.Len(); i++ {
		names = append(names, Name(E(values.Get(i).Number())))
	}
	return names
}
