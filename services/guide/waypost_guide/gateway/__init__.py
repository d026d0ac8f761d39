"""HTTP for programs: every RPC as JSON, xAPI and Caliper."""
