// Command recoup-executor runs the executor service as a process of its own.
package main

import (
	"github.com/recoup/recoup/internal/server/service"
	"github.com/recoup/recoup/services/executor"
)

func main() { service.Main(executor.Definition) }
