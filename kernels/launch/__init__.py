"""From a launcher's request to the driver: compiling, launching, tracing and replay."""
