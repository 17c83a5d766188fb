// Command recoup-recovery runs the recovery service as a process of its own.
package main

import (
	"github.com/recoup/recoup/internal/server/service"
	"github.com/recoup/recoup/services/recovery"
)

func main() { service.Main(recovery.Definition) }
