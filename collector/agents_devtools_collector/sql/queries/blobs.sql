select id, _piece(id) as text from unnest($ids::varchar[]) as wanted(id)
