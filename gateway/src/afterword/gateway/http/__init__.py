"""The request pipeline that every route shares, and the route table that plugs handlers into it."""
