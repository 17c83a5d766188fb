package settings

import (
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/recoup/recoup/internal/model/sources"
)

// checkKeys names a key that the type does not have, with its line and the
// right ones, and respells the others as the decoder wants them: it knows
// neither "Agent" nor "login-hint".
func checkKeys(node *yaml.Node, t reflect.Type) error {
	if node.Kind != yaml.MappingNode || t.Kind() != reflect.Struct && t.Kind() != reflect.Map {
		return nil // If that is wrong, the decoder says so.
	}
	for pair := range slices.Chunk(node.Content, 2) {
		key, value := pair[0], pair[1]
		var valueType reflect.Type
		switch spelt := strings.ReplaceAll(strings.ToLower(key.Value), "-", "_"); {
		case key.Tag == "!!merge":
			valueType = t
		case t == reflect.TypeFor[map[string]Defaults]() && !isPlace(key.Value):
			return fmt.Errorf("line %d: %q would match no repository; write an absolute path, one that begins with ~/, or a URL", key.Line, key.Value)
		case t.Kind() == reflect.Map:
			valueType = t.Elem()
		case keysOf(t)[spelt] == nil:
			return fmt.Errorf("line %d: there is no key %q here; the keys are %s", key.Line, key.Value, strings.Join(slices.Sorted(maps.Keys(keysOf(t))), ", "))
		default:
			key.Value, valueType = spelt, keysOf(t)[spelt]
		}
		if err := checkKeys(value, valueType); err != nil {
			return err
		}
	}
	return nil
}

func isPlace(name string) bool {
	return filepath.IsAbs(name) || name == "~" || strings.HasPrefix(name, "~/") || sources.IsURL(name)
}

func keysOf(t reflect.Type) map[string]reflect.Type {
	keys := map[string]reflect.Type{}
	for _, field := range reflect.VisibleFields(t) {
		if !field.Anonymous {
			keys[field.Tag.Get("yaml")] = field.Type
		}
	}
	return keys
}
