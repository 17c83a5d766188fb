package sources

import (
	"cmp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the three names that are most like a mistyped one.
func Nearest(typed string, names []string) []string {
	distance := map[string]int{}
	for _, name := range names {
		distance[name] = levenshtein.ComputeDistance(strings.ToLower(typed), strings.ToLower(name))
		if strings.Contains(name, typed) { // Its prefix was left out.
			distance[name] = 1
		}
	}
	sorted := slices.SortedFunc(slices.Values(names), func(a, b string) int { return cmp.Or(distance[a]-distance[b], cmp.Compare(a, b)) })
	return sorted[:min(len(sorted), 3)]
}
