"""How many of T-REx's facts are left by each of LAMA-UHN's two filters."""

from common import MODEL, record

import promptsearch as ps

record({"facts": ps.probe("lama-uhn", MODEL, limit=1).filters})
