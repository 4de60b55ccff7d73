/* C++ names: a namespace, a method, overloads and a template. */
namespace geometry
{

struct Square {
    int side;
    __attribute__((noipa)) int area() const
    {
        return side * side;
    }
};

__attribute__((noipa)) int scale(int n)
{
    return n * 2;
}

__attribute__((noipa)) double scale(double n)
{
    return n * 2;
}

template <typename T> __attribute__((noipa)) T half(T n)
{
    return n / 2;
}

} // namespace geometry

int main()
{
    using namespace geometry;
    return Square{3}.area() + scale(1) + static_cast<int>(scale(1.5)) + half(4L) != 16;
}
