-- Made-up sample data. Prices are in whole dollars.
begin;

create table products (id text primary key, name text, price integer, stock integer);
insert into products values
    ('tent-1', 'Two-person storm tent', 240, 4),
    ('stove-1', 'Pocket gas stove', 45, 31),
    ('lamp-1', 'Rechargeable head lamp', 35, 58),
    ('kettle-1', 'Titanium kettle', 30, 7);

create table sales (region text, quarter text, product_id text references products, units integer);
insert into sales values
    ('north', 'Q2', 'tent-1', 96), ('north', 'Q2', 'stove-1', 180), ('north', 'Q2', 'lamp-1', 210),
    ('north', 'Q3', 'tent-1', 104), ('north', 'Q3', 'stove-1', 171), ('north', 'Q3', 'lamp-1', 236),
    ('south', 'Q2', 'tent-1', 61), ('south', 'Q2', 'stove-1', 140), ('south', 'Q2', 'kettle-1', 90),
    ('south', 'Q3', 'tent-1', 66), ('south', 'Q3', 'stove-1', 133), ('south', 'Q3', 'kettle-1', 98),
    ('east', 'Q2', 'tent-1', 120), ('east', 'Q2', 'stove-1', 205), ('east', 'Q2', 'lamp-1', 190),
    ('east', 'Q3', 'tent-1', 52), ('east', 'Q3', 'stove-1', 188), ('east', 'Q3', 'lamp-1', 176),
    ('west', 'Q2', 'tent-1', 83), ('west', 'Q2', 'lamp-1', 150), ('west', 'Q2', 'kettle-1', 120),
    ('west', 'Q3', 'tent-1', 88), ('west', 'Q3', 'lamp-1', 162), ('west', 'Q3', 'kettle-1', 117);

create table orders (id integer primary key, product_id text references products, status text, paid integer);
insert into orders values
    (1041, 'lamp-1', 'shipped', 35),
    (1042, 'stove-1', 'shipped', 45),
    (1043, 'tent-1', 'awaiting stock', 240);

commit;
