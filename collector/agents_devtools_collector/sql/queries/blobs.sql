select id, _blob(id) as text from unnest($ids::varchar[]) as wanted(id)
