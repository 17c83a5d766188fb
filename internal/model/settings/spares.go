package settings

import (
	"fmt"
	"strconv"

	"go.yaml.in/yaml/v3"

	"github.com/recoup/recoup/internal/model/sources"
)

// SpareCount is how many spares to keep ready. In the file, true is 1 and false is 0.
type SpareCount int32

// UnmarshalYAML implements yaml.Unmarshaler.
func (c *SpareCount) UnmarshalYAML(node *yaml.Node) error {
	var isOn bool
	if node.Decode(&isOn) == nil {
		*c = spareCountOf(isOn)
		return nil
	}
	count, err := strconv.Atoi(node.Value)
	if err != nil || count < 0 || count > sources.MaxSpares {
		return fmt.Errorf("line %d: spares takes true, false or a number up to %d", node.Line, sources.MaxSpares)
	}
	*c = SpareCount(count)
	return nil
}

func spareCountOf(isOn bool) SpareCount {
	if isOn {
		return 1
	}
	return 0
}

// spares returns nil if neither the request nor the file says. The file counts only where a task could have one.
func spares(given *bool, fromFile *SpareCount, isPossible bool) *int32 {
	switch {
	case given != nil && *given && fromFile != nil:
		return new(int32(max(*fromFile, 1)))
	case given != nil:
		return new(int32(spareCountOf(*given)))
	case fromFile != nil && isPossible:
		return new(int32(*fromFile))
	}
	return nil
}
