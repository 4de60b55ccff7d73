// What C++ adds to values and to names.
#include "target.h"

#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace shop
{

struct Item {
    int id = 1;
};

struct Priced {
    virtual ~Priced() = default;
    double price = 2.5;
};

struct Stocked {
    long count = 6;
};

struct Book : Item, Priced, virtual Stocked {
    std::string title = "a title too long to be kept inside the string";
    TRACED int sell(int copies) const;
};

int Book::sell(int copies) const
{
    return id + copies;
}

// Small enough for a register, but it has a destructor, and so goes by address.
struct Receipt {
    int total;
    ~Receipt()
    {
        total = 0;
    }
};

struct Empty {
};

enum class Size : unsigned char {
    small,
    large = 200
};

int opened = 9;

TRACED Receipt pay(Receipt before, Empty, int amount, Size size)
{
    return {before.total + amount + (size == Size::small)};
}

TRACED int find(int id)
{
    return id;
}

TRACED int find(const char *name)
{
    return name[0];
}

template <typename T> TRACED T twice(T value)
{
    return value + value;
}

template <typename... Parts> TRACED int count(Parts... parts)
{
    return (int(parts) + ...);
}

TRACED std::string label(const std::string &name, std::string copy, std::string_view view,
                         int &uses)
{
    uses++;
    return name + copy + std::string(view);
}

TRACED int keep(std::unique_ptr<int> owner, int after)
{
    return *owner + after;
}

struct Size3 {
    int width, height, depth;
};

TRACED size_t pack(const std::vector<std::string> &names, std::vector<Size3> boxes,
                   std::vector<int> none)
{
    return names.size() + boxes.size() + none.size();
}

TRACED bool operator<(const Item &a, const Item &b)
{
    return a.id < b.id;
}

} // namespace shop

int main()
{
    using namespace shop;
    Book book;
    book.sell(3);
    pay({10}, {}, 5, Size::large);
    find(4);
    find("tea");
    twice(21);
    twice(1.25);
    count(1, 2.0, 3L);
    int uses = 1;
    label("short", std::string("a\0b", 3), std::string_view("view, and no more").substr(0, 4),
          uses);
    keep(std::make_unique<int>(1), 8);
    pack({"tea", book.title}, {{1, 2, 3}, {4, 5, 6}}, {});
    return Item{1} < Item{0};
}
