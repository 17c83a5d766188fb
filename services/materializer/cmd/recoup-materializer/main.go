// Command recoup-materializer runs the materializer service as a process of its own.
package main

import (
	"github.com/recoup/recoup/internal/server/service"
	"github.com/recoup/recoup/services/materializer"
)

func main() { service.Main(materializer.Definition) }
