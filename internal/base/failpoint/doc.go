// Package failpoint names the moments on each side of a durable write or an outside
// effect. A build with the tag failpoints can be killed at any of them, and in any
// other they are nothing.
package failpoint
