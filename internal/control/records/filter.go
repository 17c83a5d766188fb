package records

import (
	"regexp"
	"slices"
	"strconv"
)

// Filter is a condition on a record's columns. The zero Filter passes every record.
type Filter struct {
	condition string
	args      []any
}

// Where returns a filter. The condition is SQL, with $1 for the first argument.
func Where(condition string, args ...any) Filter { return Filter{condition, args} }

// In passes the records whose column has one of the values.
func In(column string, values []string) Filter {
	f := Filter{condition: column + " IN (" + placeholders(len(values)) + ")"}
	for _, value := range values {
		f.args = append(f.args, value)
	}
	return f
}

// Tagged passes the records that have a tag.
func Tagged(tag string) Filter {
	return Where("id IN (SELECT NOUN_id FROM NOUN_tags WHERE tag = $1)", tag)
}

var placeholder = regexp.MustCompile(`\$\d+`)

// And passes the records that pass both filters.
func (f Filter) And(other Filter) Filter {
	if f.condition == "" {
		return other
	}
	renumbered := placeholder.ReplaceAllStringFunc(other.condition, func(p string) string {
		n, _ := strconv.Atoi(p[1:])
		return "$" + strconv.Itoa(n+len(f.args))
	})
	return Filter{"(" + f.condition + ") AND (" + renumbered + ")", slices.Concat(f.args, other.args)}
}
